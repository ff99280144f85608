"""What an operator sees of a server: its log, its workers' counts, and how it stops."""

import json
import socket
from uuid import uuid4

import httpx
import pytest

from control.memory.recall import ranking
from tests.support.metrics import AUTHORIZED, TOKEN, Scrape, observed
from tests.support.processes import BIN, eventually, free_port, listening
from tests.support.world import PLACE, body, open_world


def lines(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def test_a_failure_and_its_request_share_an_id_that_the_caller_gets(embedded, capsys, monkeypatch):
    observed(embedded)
    monkeypatch.setattr(ranking, "search", lambda *_: int("canary"))
    answer = embedded.http(embedded.agent.token).post("/v1/recall", json={**PLACE, "query": "x"})
    failure, request = lines(log := capsys.readouterr().err)
    assert failure["request_id"] == request["request_id"] == answer.headers["X-Request-Id"]
    assert (failure["error"], request["status"]) == ("ValueError", 500)
    assert (request["route"], request["token"]) == ("/v1/recall", embedded.agent.id)
    assert "canary" not in log


def test_nothing_that_a_caller_typed_is_logged_but_a_proxys_id(embedded, capsys):
    observed(embedded)
    http, from_proxy = embedded.http(embedded.agent.token), str(uuid4())
    http.get("/v1/memories/canary?canary=1", headers={"X-Request-Id": "canary@example.org"})
    http.request("CANARY", "/canary", headers={"X-Request-Id": from_proxy})
    http.get("/healthz")
    first, second = lines(log := capsys.readouterr().err)
    assert (first["route"], second["request_id"]) == ("/v1/memories/{memory_id}", from_proxy)
    assert "canary" not in log.lower()


@pytest.mark.parametrize("options", ["--tls-key key.pem", "--tls-cert missing.pem"])
def test_a_server_with_unusable_tls_does_not_fall_back_to_plain_http(run, options):
    status, _, errors = run(f"serve --port {free_port()} {options}")
    assert (status, "needs" in errors) == (2, True)


@pytest.mark.slow
def test_workers_share_their_counts_and_finish_a_write_when_told_to_stop(tmp_path):
    with open_world(tmp_path, metrics={"token": TOKEN}) as world:
        bearer = f"Bearer {world.agent.token}"
    port, log = free_port(), tmp_path / "server.log"
    url = f"http://127.0.0.1:{port}"
    command = [BIN / "memwarden", "serve", "--port", port, "--workers", 2]
    with listening(command, port, log, cwd=tmp_path) as server:
        eventually(lambda: log.read_text().count("startup complete") == 2, 240)
        with httpx.Client(headers={"Connection": "close"}, base_url=url, timeout=60) as http:
            for n in range(1, 21):
                http.post("/v1/memories", json=body(f"Note {n}"), headers={"Authorization": bearer})
                assert Scrape(http.get("/metrics", headers=AUTHORIZED))("writes_total") == n

        content = json.dumps(body("The last note"))
        with socket.create_connection(("127.0.0.1", port), timeout=60) as slow:
            slow.sendall(
                f"POST /v1/memories HTTP/1.1\r\nHost: test\r\nAuthorization: {bearer}\r\n"
                f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n"
                "Expect: 100-continue\r\n\r\n".encode()
            )
            assert slow.recv(1024).startswith(b"HTTP/1.1 100")
            server.terminate()
            eventually(lambda: "Waiting for connections to close" in log.read_text())
            slow.sendall(content.encode())
            assert slow.recv(1024).startswith(b"HTTP/1.1 201")
        assert server.wait(60) == 0
    assert sum(each["event"] == "request" for each in lines(log.read_text())) == 21
    with open_world(tmp_path) as world:
        assert "The last note" in world.stored_texts()
