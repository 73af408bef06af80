import json
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from scaling import InputError, open_study
from scaling.errors import StoreError
from scaling.runner.training import TrainRequest, train_runs
from scaling.storage import buckets
from scaling.storage.folder import Folder
from scaling.study import Store, make_plan
from scaling.study.file import study_of
from scaling.study.upkeep import prune

STUDY = {
    "name": "small",
    "seeds": 2,
    "corpora": {"chain": {"markov": {"symbols": "20k"}}},
    "sweep": {"params": [200], "tokens": ["150k"]},
    "scoring": {"validation": "1k", "test": "1k"},
}


def remaining(store, plan):
    return store.remaining(plan, store.records(plan), verify=True)


def fill(store, plan, **options):
    orders = [TrainRequest(run, run in plan.kept()) for run in remaining(store, plan)]
    return [finished.remark for _, finished in train_runs(store, orders, **options)]


def scores(store, plan):
    return [(record.tallies, record.weights) for record in store.records(plan).values()]


@pytest.fixture
def begun(tmp_path):
    plan, corpora = make_plan(study_of(STUDY))
    with (store := Store.at(tmp_path / "out", plan.name)).begin(plan, corpora):
        return store, plan, corpora


def spoil(file, how):
    content = file.read_bytes()
    middle = next(place for place in range(len(content) // 2, len(content)) if content[place] in b"2468")
    changed = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
    file.unlink() if how == "lost" else file.write_bytes(
        {"cut": content[:middle], "empty": b"", "flipped": changed}[how]
    )


@pytest.mark.parametrize("how", ["cut", "empty", "flipped", "lost"])
@pytest.mark.parametrize("pattern", ["runs/*.json", "weights/*/*/c/0"])
def test_a_damaged_record_or_model_is_noticed_and_redone(begun, pattern, how, caplog):
    store, plan, _ = begun
    fill(store, plan)
    before = scores(store, plan)
    spoil(next(store.root.path.glob(f"store/{pattern}")), how)
    assert len(remaining(store, plan)) == 1
    assert len(caplog.messages) == (0 if (pattern, how) == ("runs/*.json", "lost") else 1)
    fill(store, plan)
    assert (remaining(store, plan), scores(store, plan)) == ([], before)


@pytest.mark.parametrize("pattern", [None, "latest.json", "*/c/0", "*/zarr.json"])
def test_a_checkpoint_is_resumed_from_or_if_damaged_passed_over(begun, tmp_path, pattern):
    store, plan, corpora = begun
    with (unbroken := Store.at(tmp_path / "unbroken", plan.name)).begin(plan, corpora):
        fill(unbroken, plan)

    def interrupt(progress):
        if progress.step > 130:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        fill(store, plan, checkpoint_seconds=0, on_progress=interrupt)
    assert len(list(store.root.path.glob("store/progress/*/*/zarr.json"))) == 1  # only the latest is kept
    if pattern:
        spoil(next(store.root.path.glob(f"store/progress/*/{pattern}")), "cut")
    assert ("damaged" if pattern else "resumed at step 128") in fill(store, plan)[0]
    assert scores(store, plan) == scores(unbroken, plan)
    assert not list(store.root.path.glob("store/progress/*"))


def test_a_damaged_corpus_or_plan_is_restored(begun):
    store, plan, corpora = begun
    files = [next(store.root.path.glob("store/corpora/*/symbols/c/0")), store.root.path / "store/plan.json"]
    before = [file.read_bytes() for file in files]
    for file in files:
        file.write_bytes(b"spoilt")
    with pytest.raises(InputError, match="Run the study again"):
        store.plan()
    with store.begin(plan, corpora):
        assert [file.read_bytes() for file in files] == before


def test_keep_decides_whose_weights_stay_and_widening_it_trains_them_again(begun):
    store, plan, _ = begun
    fill(store, plan)
    first, second = plan.runs()
    store.keep_plan(few := replace(plan, keep="first-seed"))
    assert prune(store).weights == [second.id]
    assert (remaining(store, few), remaining(store, plan)) == ([], [second])
    assert store.network(first.id).alphabet == 4
    with pytest.raises(InputError, match="were not kept"):
        store.network(second.id)
    large, _ = make_plan(study_of(STUDY | {"sweep": {"params": ["1M", "3M"], "tokens": ["150k"]}}))
    assert sorted((run.shape.params // 1_500_000, run.seed) for run in large.kept())[:2] == [(0, 0), (0, 1)]
    assert len(large.kept()) == 3


class Bucket(BaseHTTPRequestHandler):
    """As much of Google Cloud Storage's JSON API as TensorStore uses."""

    def answer(self):
        url, objects = urlsplit(self.path), self.server.objects
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        name = query.get("name") or unquote(url.path.partition("/o/")[2])
        status, body = 200, b"{}"
        if self.server.down:
            status = 503
        elif self.command == "POST":
            objects[name] = self.rfile.read(int(self.headers["Content-Length"]))
            body = json.dumps({"name": name, "generation": "1"}).encode()
        elif not name:
            listed = [
                key
                for key in sorted(objects)
                if query.get("startOffset", "") <= key < query.get("endOffset", "~")
            ]
            body = json.dumps({"items": [{"name": key} for key in listed]}).encode()
        elif name not in objects:
            status = 404
        else:
            body = objects.pop(name) and b"" if self.command == "DELETE" else objects[name]
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("x-goog-generation", "1")
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


def test_a_study_in_a_mock_of_google_cloud_storage_survives_an_outage(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.objects, server.down = {"other/thesis.tex": b"mine"}, False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("TENSORSTORE_GCS_HTTP_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setitem(buckets._RETRIES, "max_retries", 1)
        plan, corpora = make_plan(study_of(STUDY))
        with pytest.raises(InputError, match="already holds something"):
            Store.at("gs://bucket/other", plan.name)
        with (store := Store.at("gs://bucket/a b", plan.name)).begin(plan, corpora):
            with pytest.raises(StoreError, match=r"gs://bucket/a b.*does not answer"):
                fill(store, plan, on_progress=lambda _: setattr(server, "down", True))
            server.down = False
            fill(store, plan, checkpoint_seconds=0)
        opened = Store.open("gs://bucket/a b/")
        assert remaining(opened, opened.plan()) == []
        held, study = dict(server.objects), open_study("gs://bucket/a b")
        assert study.runs.id.tolist() == [run.id for run in plan.runs()]
        assert study.model().score().accuracy == study.runs.set_index("id").accuracy[study.model().run.id]
        assert server.objects == held
        assert not [key for key in server.objects if "progress" in key]
        server.shutdown()


@pytest.mark.parametrize(("key", "source"), [("key", "environment"), ("", "anonymous")])
def test_a_server_of_ones_own_never_gets_the_clouds_credentials(monkeypatch, tmp_path, key, source):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", key)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
    assert buckets.bucket_spec("s3://bucket")["aws_credentials"] == {"type": source}


@pytest.mark.parametrize("url", ["s3://", "s3://bucket/../x", "S3://bucket", "https://bucket/x"])
def test_a_bad_url_is_refused(url):
    with pytest.raises(InputError, match="like s3://bucket/path"):
        Folder.at(url)
