"""Buckets of S3 and Google Cloud Storage, set up from the environment as their own tools are."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import tensorstore as ts

# TensorStore would go on trying for a quarter of an hour. This is about half a minute.
_RETRIES = {"max_retries": 7, "initial_delay": "0.25s", "max_delay": "8s"}


@cache
def open_bucket(url: str) -> ts.KvStore:
    # Without these, a server that has stalled is waited on for ever.
    os.environ.setdefault("TENSORSTORE_CURL_CONNECT_TIMEOUT_SECONDS", "10")
    os.environ.setdefault("TENSORSTORE_CURL_LOW_SPEED_TIME_SECONDS", "30")
    os.environ.setdefault("TENSORSTORE_CURL_LOW_SPEED_LIMIT_BYTES", "1")
    return ts.KvStore.open(bucket_spec(url)).result()


def bucket_spec(url: str) -> dict[str, Any]:
    scheme, _, name = url.partition("://")
    if scheme == "gs":
        return {"driver": "gcs", "bucket": name, "context": {"gcs_request_retries": _RETRIES}}
    spec = {"driver": "s3", "bucket": name, "context": {"s3_request_retries": _RETRIES}}
    region = _setting("AWS_REGION", "AWS_DEFAULT_REGION")
    endpoint = _setting("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
    if not endpoint:
        return spec | ({"aws_region": region} if region else {})
    # A server of one's own has no use for an instance's role, so the cloud's metadata service is not asked.
    profiles = Path(_setting("AWS_SHARED_CREDENTIALS_FILE") or Path.home() / ".aws/credentials")
    if _setting("AWS_ACCESS_KEY_ID"):
        credentials = "environment"
    else:
        credentials = "profile" if profiles.exists() else "anonymous"
    return spec | {
        "endpoint": endpoint.rstrip("/"),
        "aws_region": region or "us-east-1",
        "aws_credentials": {"type": credentials},
    }


def _setting(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
