"""As much of S3 as TensorStore uses, served from a folder on the loopback address, with errors to order."""

import hashlib
import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

STATUSES = {
    "SlowDown": 503,
    "InternalError": 500,
    "ExpiredToken": 400,
    "AuthorizationHeaderMalformed": 400,
    "AccessDenied": 403,
    "NoSuchKey": 404,
}


class MockS3(ThreadingHTTPServer):
    """The object `s3://bucket/key` is the file `folder/bucket/key`."""

    request_queue_size = 128

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder = folder
        self.errors = deque[str]()  # codes, with which the next requests are answered
        self.environment = {
            "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{self.server_port}",
            "AWS_ACCESS_KEY_ID": "mock-key",
            "AWS_SECRET_ACCESS_KEY": "mock-secret",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


@contextmanager
def serving(folder: Path) -> Iterator[MockS3]:
    with MockS3(folder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: MockS3

    def answer(self) -> None:
        length = int(self.headers["Content-Length"] or 0)
        if len(sent := self.rfile.read(length)) < length:
            return  # the client was killed
        try:
            error = self.server.errors.popleft()
        except IndexError:
            error = None
        try:
            body = b"" if error else self._serve(sent)
        except (FileNotFoundError, IsADirectoryError):
            error = "NoSuchKey"
        if error:
            body = f"<Error><Code>{error}</Code><Message>{error}</Message></Error>".encode()
        with suppress(ConnectionError):
            self.send_response(STATUSES[error] if error else 200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", f'"{hashlib.md5(sent or body).hexdigest()}"')
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_DELETE = answer

    def _serve(self, sent: bytes) -> bytes:
        url = urlsplit(self.path)
        file = self.server.folder / unquote(url.path).lstrip("/")
        if url.query:
            prefix = parse_qs(url.query).get("prefix", [""])[0]
            paths = (Path(folder, name) for folder, _, names in os.walk(file) for name in names)
            keys = sorted(key for path in paths if (key := str(path.relative_to(file))).startswith(prefix))
            listed = "".join(f"<Contents><Key>{escape(key)}</Key></Contents>" for key in keys)
            return f"<ListBucketResult><IsTruncated>false</IsTruncated>{listed}</ListBucketResult>".encode()
        if self.command == "PUT":
            file.parent.mkdir(parents=True, exist_ok=True)
            (draft := self.server.folder / f"upload-{threading.get_ident()}").write_bytes(sent)
            draft.replace(file)
        elif self.command == "DELETE":
            file.unlink(missing_ok=True)
        else:
            return file.read_bytes()
        return b""

    def log_message(self, *_: object) -> None:
        pass
