"""Credentials that TensorStore would pass over are refused. No bucket is opened."""

import json
import os

import pytest

from scaling import InputError
from scaling.storage.buckets import bucket_spec


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "CLOUDSDK_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


def test_an_aws_profile_that_needs_sso_or_is_missing_is_refused(saved, monkeypatch):
    saved(".aws/config", "[default]\nregion = eu-west-1\n[profile work]\nsso_session = firm\n")
    assert bucket_spec("s3://name")
    for profile, cause in [("work", "SSO.*export-credentials"), ("wrok", "no such profile")]:
        monkeypatch.setenv("AWS_PROFILE", profile)
        with pytest.raises(InputError, match=cause):
            bucket_spec("s3://name")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "exported")
    assert bucket_spec("s3://name")


def test_googles_external_accounts_and_a_missing_key_are_refused(saved, tmp_path, monkeypatch):
    assert bucket_spec("gs://name")
    saved(".config/gcloud/application_default_credentials.json", json.dumps({"type": "external_account"}))
    with pytest.raises(InputError, match="of the type external_account"):
        bucket_spec("gs://name")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
    with pytest.raises(InputError, match=r"key\.json cannot be read"):
        bucket_spec("gs://name")
    saved("key.json", json.dumps({"type": "service_account", "private_key": "made up"}))
    assert bucket_spec("gs://name")
