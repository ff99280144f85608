import hmac
import json
import threading
import time
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from control.base.errors import SetupError
from control.core.settings.config import load_config
from tests.support.requests import Desk
from tests.support.world import TENANT, open_world, write_config

KEY = b"k" * 32
HOOK = {"tenant": TENANT, "secret": f"whsec_{b64encode(KEY).decode()}"}
ASKED = {"subject": "alice", "type": "erase", "regime": "gdpr", "reference": "T-1"}


def signature(message_id, sent_at, body, key=KEY):
    signed = f"{message_id}.{sent_at}.".encode() + body
    return f"v1,{b64encode(hmac.digest(key, signed, 'sha256')).decode()}"


def send(world, asked=ASKED, *, age=0, key=KEY, instead=None, hook="tool"):
    body, sent_at = json.dumps(asked).encode(), str(int(time.time() - age))
    headers = {"webhook-id": "m1", "webhook-timestamp": sent_at}
    headers["webhook-signature"] = signature("m1", sent_at, body, key)
    return world.http(None).post(
        f"/v1/request-hooks/{hook}", content=instead or body, headers=headers
    )


@contextmanager
def privacy_tool(statuses):
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(
                (self.path, self.headers, self.rfile.read(int(self.headers["content-length"])))
            )
            self.send_response(statuses.pop(0))
            self.send_header("location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/done", heard
        server.shutdown()


def test_only_a_fresh_signed_message_opens_a_case_and_only_once(tmp_path):
    with open_world(tmp_path, request_hooks={"tool": HOOK}) as world:
        altered = json.dumps({**ASKED, "subject": "bob"}).encode()
        wrongs = [
            {"age": 400},
            {"age": -400},
            {"key": b"x" * 32},
            {"instead": altered},
            {"hook": "x"},
        ]
        answers = [send(world, **wrong) for wrong in wrongs]
        assert {(each.status_code, each.text) for each in answers} == {(401, answers[0].text)}
        assert send(world, instead=b" " * (2**20 + 1)).status_code == 413
        for more in (
            {"reference": None},
            {"identity": {"method": "account"}},
            {"callback_url": "x"},
        ):
            assert send(world, ASKED | more).status_code == 422
        assert world.count("requests") == 0

        dated = ASKED | {"received": "2026-03-31", "aliases": [{"type": "id", "value": "u-7"}]}
        first, replayed = send(world, dated), send(world, dated)
        assert (first.status_code, replayed.status_code) == (201, 200)
        assert replayed.json() == first.json() | {"created": False}
        assert (first.json()["state"], first.json()["due"]) == ("unverified", "2026-04-30")
        assert world.count("requests") == 1


def test_the_closing_is_reported_signed_until_the_tool_accepts_it(tmp_path, days_pass):
    with privacy_tool([503, 307, 204]) as (url, heard):
        hook = {**HOOK, "callback_url": url, "verifies_identity": True}
        with open_world(tmp_path, request_hooks={"tool": hook}) as world:
            desk, request = Desk(world), send(world).json()["id"]
            desk.approve(request)
            assert heard == []
            desk.close(request)
            world.sweep()
            assert (len(heard), desk.get(request)["callback_pending"]) == (1, True)
            for _ in range(3):
                days_pass(1)
                world.sweep()
            assert desk.get(request)["callback_pending"] is False
    assert [path for path, _, _ in heard] == ["/done"] * 3
    _, headers, body = heard[-1]
    signed = signature(headers["webhook-id"], headers["webhook-timestamp"], body)
    assert headers["webhook-signature"] == signed
    assert headers["webhook-id"] == heard[0][1]["webhook-id"]
    data = json.loads(body)["data"]
    assert (data["id"], data["reference"], data["outcome"]) == (request, "T-1", "fulfilled")
    assert b"alice" not in body


@pytest.mark.parametrize("hooks", [{"a": {**HOOK, "secret": "short"}}, {"a": HOOK, "b": HOOK}])
def test_a_weak_or_shared_secret_is_refused(tmp_path, hooks):
    with pytest.raises(SetupError, match="request_hooks"):
        load_config(write_config(tmp_path, request_hooks=hooks))
