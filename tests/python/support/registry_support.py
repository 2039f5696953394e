"""HTTP servers on loopback: any that a function answers for, and a schema registry."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit
from uuid import UUID


@contextmanager
def serving(answer):
    """`answer(request, body)` gives a status, a body and any headers, or None once it has written by itself."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def handle(self):
            with suppress(ConnectionError):
                super().handle()

        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if not (answered := answer(self, json.loads(sent or "null"))):
                self.close_connection = True
                return
            status, body, *headers = answered
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in [("Content-Length", len(content)), *headers]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class SchemaRegistry:
    """The part of Confluent's REST API that producers and consumers use. `failures` are answered first."""

    def __init__(self):
        self.schemas, self.subjects, self.asked, self.failures, self.authorization = [], {}, [], [], None

    def add(self, subject, schema):
        # The API leaves the type out for Avro.
        schema = {name: value for name, value in schema.items() if value and value != "AVRO"}
        number = len(self.schemas) + 1
        self.schemas.append(schema | {"id": number, "guid": str(UUID(int=number))})
        self.subjects.setdefault(subject, []).append(self.schemas[-1])
        return self.schemas[-1]

    def __call__(self, request, body):
        path = unquote(urlsplit(request.path).path)
        self.asked.append(path)
        if self.failures:
            return self.failures.pop(0)
        if request.headers.get("Authorization") != self.authorization:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if found := re.fullmatch("/subjects/([^/]+)/versions", path):
            return 200, self.add(found[1], body)
        if found := re.fullmatch(r"/subjects/([^/]+)/versions/(\d+)", path):
            for schema in self.subjects.get(found[1], [])[int(found[2]) - 1 :]:
                return 200, schema | {"subject": found[1], "version": int(found[2])}
            return 404, {"error_code": 40401, "message": "Subject not found"}
        if found := re.fullmatch("/schemas/(id|guid)s/(.+)", path):
            for schema in self.schemas:
                if str(schema[found[1]]) == found[2]:
                    return 200, {name: value for name, value in schema.items() if name != "id"}
            return 404, {"error_code": 40403, "message": "Schema not found"}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
