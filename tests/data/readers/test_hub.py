"""Data sets by name, from a stand-in for the Hugging Face Hub on this machine."""

import hashlib
import io
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scaling import InputError, load_corpus

COMMIT = "c0" * 20
LOADS = """
import json, sys
from scaling import InputError, load_corpus

for name, options in json.loads(sys.argv[1]):
    try:
        corpus = load_corpus(name, **options)
        test = corpus.passages and corpus.passages.of(2)
        print(json.dumps([corpus.documents, test and corpus.decode(corpus.read(test.starts, test.stops))]))
    except InputError as error:
        print(json.dumps(str(error)))
"""


def parquet(texts):
    pq.write_table(pa.table({"text": texts}), content := io.BytesIO())
    return content.getvalue()


TEST = [f"Held out, number {n}." for n in range(9)]
FILES = {
    "data/train-00000-of-00001.parquet": parquet([f"Tale {n} of {n * n}." for n in range(600)]),
    "data/test-00000-of-00001.parquet": parquet(TEST),
}


class Hub(BaseHTTPRequestHandler):
    """It is the clients' proxy too, so a request for any other host comes here, and is noted."""

    def answer(self):
        path = unquote(urlsplit(self.path).path)
        entries = [{"type": "file", "path": name, "size": len(FILES[name]), "oid": COMMIT} for name in FILES]
        entries.append({"type": "directory", "path": "data", "oid": COMMIT})
        if not self.path.startswith("/"):
            self.server.strays.append(self.path)
        if "/datasets/ana/tales" not in path:
            return self.send(b"", 404, {"X-Error-Code": "RepoNotFound"})
        if found := re.search("/resolve/[^/]+/(.*)", path):
            if (content := FILES.get(found[1])) is None:
                return self.send(b"", 404, {"X-Error-Code": "EntryNotFound"})
            first, last = self.headers.get("Range", "=0-").partition("=")[2].split("-")
            part = content[int(first) : int(last or len(content)) + 1]
            return self.send(part, 206 if "Range" in self.headers else 200)
        if found := re.search("/tree/[^/]+/?(.*)", path):
            deep = "recursive=true" in self.path.lower()
            below = [one for one in entries if one["path"].startswith(found[1]) and one["path"] != found[1]]
            body = [one for one in below if deep or one["path"].rpartition("/")[0] == found[1]]
        elif "/paths-info/" in path:
            asked = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["paths"]
            body = [one for one in entries if one["path"] in asked]
        else:
            body = {"id": "ana/tales", "sha": COMMIT}
        return self.send(json.dumps(body).encode())

    do_GET = do_HEAD = do_POST = do_CONNECT = answer

    def send(self, body, status=200, headers=None):
        self.send_response(status)
        usual = {"Content-Length": len(body), "X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(body).hexdigest()}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.mark.slow
def test_a_data_set_is_streamed_by_name(tmp_path):
    asked = [
        ("hf:ana/tales", {"test": "test"}),
        (f"hf://datasets/ana/tales@{COMMIT}", {"split": "train", "limit": 5}),
        ("hf:ana/tales", {"split": "tset"}),
        ("hf:ana/fables", {}),
    ]
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.strays, address = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {
            name: value for name, value in os.environ.items() if not re.match("(?i)HF_|.*_proxy", name)
        }
        settings |= {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
        settings |= {"http_proxy": address, "https_proxy": address}
        command = [sys.executable, "-c", LOADS, json.dumps(asked)]
        done = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=200)
        server.shutdown()
    assert done.returncode == 0, done.stderr
    whole, few, no_split, no_set = map(json.loads, done.stdout.splitlines())
    assert (whole[0], sorted(whole[1].splitlines()), few) == (609, TEST, [5, None])
    assert "no split 'tset'. Did you mean 'test'?" in no_split
    assert "no data set 'ana/fables'" in no_set
    assert not server.strays
    assert not list(tmp_path.rglob("*.parquet"))


def test_the_extra_is_named_when_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(InputError, match=r"pip install \"\.\[huggingface\]"):
        load_corpus(f"hf:ana/tales@{COMMIT}")
