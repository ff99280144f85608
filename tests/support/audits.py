"""Runs audits, and receives their alerts on loopback."""

import hmac
import json
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from control.assurance.audits import runner
from tests.support.world import TENANT

KEY = bytes(range(32))


def run_next(warden):
    """Does what a server's worker would."""
    for job in runner.waiting(warden):
        job.run()


class Audited:
    def __init__(self, world, checks, tenant):
        self.run = world.local.audit(tenant, checks)
        self.status = self.run["status"]
        self.outcomes = {each["name"]: each["outcome"] for each in self.run["checks"]}
        self.items = list(world.admin.every(world.admin.findings, tenant, run=self.run["id"]))
        self.kinds = sorted(each["kind"] for each in self.items if each["severity"] != "advice")
        self.advice = sorted(each["kind"] for each in self.items if each["severity"] == "advice")

    def __getitem__(self, kind):
        [finding] = (each for each in self.items if each["kind"] == kind)
        return finding


def audit(world, *checks, tenant=TENANT):
    return Audited(world, checks, tenant)


def passes(world, check, tenant=TENANT):
    """It ran, and found nothing but advice."""
    return audit(world, check, tenant=tenant).outcomes == {check: "passed"}


def tamper(world, *statements):
    with world.warden.data.write() as connection:
        for statement in statements:
            assert connection.exec_driver_sql(statement).rowcount


class Receiver:
    def __init__(self):
        self.url = None
        self.answers = []  # statuses for the next requests; then 204
        self.requests = []  # (path, headers, body)
        self.accepted = []

    def settings(self, **more):
        return {"webhook": {"url": self.url, "secret": f"whsec_{b64encode(KEY).decode()}", **more}}

    def types(self):
        return [each["type"] for each in self.accepted]

    def answer(self, path, headers, body):
        self.requests.append((path, headers, body))
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        expected = b64encode(hmac.digest(KEY, signed, "sha256")).decode()
        if headers["webhook-signature"] != f"v1,{expected}":
            return 401
        if self.answers:
            return self.answers.pop(0)
        self.accepted.append(json.loads(body))
        return 204


@contextmanager
def receiving():
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(receiver.answer(self.path, self.headers, body))
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield receiver
        finally:
            server.shutdown()
