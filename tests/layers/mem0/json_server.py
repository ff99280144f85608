import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def json_server(port, answer, key=None):
    """`answer` takes the method, the path and the body, and gives a status and a reply."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = 401, {}
            if key is None or self.headers["Authorization"] == f"Bearer {key}":
                status, reply = answer(self.command, self.path, json.loads(body or b"{}"))
            content = json.dumps(reply, default=lambda each: each.model_dump(mode="json")).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_DELETE = do_GET = do_PATCH = do_POST = do_PUT = respond  # noqa: N815

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)
