"""What is asked of an S3 server, which is a small imitation here. Its user has rights on objects alone."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from urllib.parse import unquote

import pytest

from noisecert_service.store.storage import BlobStoreError, Storage

pytest.importorskip("s3fs")


class Bucket(BaseHTTPRequestHandler):
    def do_PUT(self):
        objects = self.server.objects
        self.server.asked.append(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.server.error:
            self.refuse(*self.server.error)
        elif self.command == "PUT":
            source = self.headers.get("x-amz-copy-source")
            objects[self.path] = objects["/" + unquote(source)] if source else body
            self.answer(200, b"<CopyObjectResult/>" if source else b"")
        elif self.path not in objects:
            self.refuse(403, "AccessDenied")
        elif self.command == "DELETE":
            del objects[self.path]
            self.answer(204, b"")
        else:
            self.answer(200, objects[self.path])

    do_GET = do_HEAD = do_DELETE = do_PUT

    def refuse(self, status, code):
        self.answer(status, f"<Error><Code>{code}</Code></Error>".encode())

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def handle_expect_100(self):
        self.send_response_only(100)
        self.end_headers()
        return True

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass


def test_a_write_touches_only_its_own_objects_and_a_probe_tells_a_missing_bucket(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.objects, server.asked, server.error = {}, [], None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        storage = Storage(f"s3://bucket/ours?endpoint_url=http://127.0.0.1:{server.server_port}&key=a&secret=b")
        storage.write("name", BytesIO(b"content"))
        storage.probe()
        assert server.objects == {"/bucket/ours/name": b"content"}
        for server.error in ((404, "NoSuchBucket"), (403, "InvalidAccessKeyId")):
            for call in (storage.probe, lambda: storage.write("name", BytesIO(b"content"))):
                with pytest.raises(BlobStoreError):
                    call()
        server.shutdown()
    assert [path for path in server.asked if not path.startswith("/bucket/ours/")] == []
