"""Buckets of S3 and Google Cloud Storage, set up from the environment as their own tools are."""

import configparser
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import tensorstore as ts

from scaling.errors import StoreError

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
        _check_google_credentials(url)
        return {"driver": "gcs", "bucket": name, "context": {"gcs_request_retries": _RETRIES}}
    _check_aws_profile(url)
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


def _check_aws_profile(url: str) -> None:
    """TensorStore would pass over a profile that it cannot use, and go on as the instance, or as nobody."""
    if _setting("AWS_ACCESS_KEY_ID"):
        return
    name, files = _setting("AWS_PROFILE") or "default", configparser.RawConfigParser(strict=False)
    try:
        files.read(
            [
                _setting("AWS_CONFIG_FILE") or Path.home() / ".aws/config",
                _setting("AWS_SHARED_CREDENTIALS_FILE") or Path.home() / ".aws/credentials",
            ]
        )
    except (configparser.Error, UnicodeError):  # AWS's own parser is more lenient
        return
    sections = [files[section] for section in (name, f"profile {name}") if section in files]
    keys = {key for section in sections for key in section}
    if not sections and name != "default":
        raise StoreError(f"Cannot use {url}: AWS_PROFILE names {name!r}, and there is no such profile.")
    if keys & {"sso_session", "sso_start_url"} and not keys & {"aws_access_key_id", "credential_process"}:
        raise StoreError(
            f"Cannot use {url}: the AWS profile {name!r} signs in by SSO, which TensorStore cannot. Export "
            'its keys: eval "$(aws configure export-credentials --format env)".'
        )


def _check_google_credentials(url: str) -> None:
    """TensorStore would pass over a file that it cannot use, and go on as the instance, or as nobody."""
    named = _setting("GOOGLE_APPLICATION_CREDENTIALS")
    folder = Path(_setting("CLOUDSDK_CONFIG") or Path.home() / ".config/gcloud")
    file = Path(named or folder / "application_default_credentials.json")
    if _setting("GOOGLE_AUTH_TOKEN_FOR_TESTING") or not (named or os.access(file, os.R_OK)):
        return
    try:
        found = json.loads(file.read_bytes())
        if {"refresh_token", "private_key"} & found.keys():
            return
        trouble = f"are of the type {found.get('type')}, which TensorStore cannot use"
    except (OSError, ValueError, AttributeError):
        trouble = "cannot be read"
    raise StoreError(
        f"Cannot use {url}: the credentials in {file} {trouble}. Name a service account's key in "
        "GOOGLE_APPLICATION_CREDENTIALS, or unset that and run `gcloud auth application-default login`."
    )


def _setting(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
