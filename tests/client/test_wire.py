import asyncio
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memwarden import AsyncClient, Client, Unreachable


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.path} {self.headers['Authorization']}".encode())


@pytest.fixture(scope="module")
def echo():
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def blocking(url, **options):
    with Client(url, "secret", **options) as client:
        return client.signing_key()


def awaited(url, **options):
    async def ask():
        async with AsyncClient(url, "secret", **options) as client:
            return await client.signing_key()

    return asyncio.run(ask())


pytestmark = pytest.mark.parametrize("ask", [blocking, awaited])


def test_the_urls_prefix_and_login_are_kept(ask, echo):
    assert ask(f"{echo}/under/") == "/under/v1/signing-key Bearer secret"
    assert ask(echo.replace("//", "//a:b@")) == "/v1/signing-key Basic YTpi"


def test_the_environment_decides_on_a_proxy(ask, echo, monkeypatch):
    monkeypatch.setenv("http_proxy", echo)
    monkeypatch.setenv("no_proxy", "")
    assert ask(echo) == f"{echo}/v1/signing-key Bearer secret"  # a proxy is given the whole URL
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert ask(echo) == "/v1/signing-key Bearer secret"


def test_a_silent_server_is_given_up(ask):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(Unreachable, match="ReadTimeout"):
            ask(url, timeout=0.05)
