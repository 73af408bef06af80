import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from scaling.data import MarkovSource, Source, load_corpus

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """An empty cache for the whole test run, shared with the commands that it starts."""
    folder = tmp_path_factory.mktemp("cache")
    os.environ |= {"SCALING_CACHE": str(folder), "JAX_PLATFORMS": "cpu"}
    # No test may reach a real bucket, or look for credentials at a cloud's metadata address.
    os.environ |= dict.fromkeys(["AWS_ENDPOINT_URL_S3", "TENSORSTORE_GCS_HTTP_URL"], "http://127.0.0.1:1")
    os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none"}
    return folder


@pytest.fixture(scope="session")
def mirror():
    """The catalogue's hosted files. Tests never fetch those from the network."""
    if not (folder := os.environ.get("SCALING_MIRROR")):
        pytest.skip("SCALING_MIRROR does not name a mirror of the catalogue's files")
    return Path(folder)


@pytest.fixture
def saved(tmp_path):
    """Write a file, and give its path."""

    def save(name, content):
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return save


@pytest.fixture(scope="session")
def documents():
    """Each document of a corpus, as a person reads it."""

    def read(source, **options):
        corpus = load_corpus(source, **options)
        return [
            corpus.decode(part)
            for part in np.split(corpus.read(corpus.offsets[:1], corpus.offsets[-1:]), corpus.offsets[1:-1])
        ]

    return read


@pytest.fixture(scope="session")
def chain():
    return MarkovSource(order=2, alphabet=4, symbols=500_000)


@pytest.fixture(scope="session")
def chain_corpus(chain):
    return load_corpus(Source(markov=chain))


@pytest.fixture(scope="session")
def make_text(tmp_path_factory):
    """A corpus with one document for each text."""

    def make(*texts):
        folder = tmp_path_factory.mktemp("texts")
        for number, text in enumerate(texts):
            (folder / f"{number:04}.txt").write_bytes(text.encode())
        return load_corpus(str(folder))

    return make


@pytest.fixture(scope="session")
def scaling():
    """Run the command in a process of its own, and check its exit status."""

    def run(*arguments, status=0, before=(), **options):
        command = [*before, sys.executable, "-m", "scaling", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=500, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
