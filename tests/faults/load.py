"""Agents write and recall while people are erased. Whatever was acknowledged is remembered."""

import json
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

from audit import export
from audit.keys import from_pem
from erase import receipt
from memwarden import ApiError, Client, Unreachable
from tests.support.processes import eventually
from tests.support.world import BANK, PURPOSE, TENANT, body

ADMIN_TOKEN = "an-admin-token-for-tests-alone-0123456789"
BYSTANDERS = "bob", "carol"
STOPPED_SOURCE = "stopped"
PATIENCE = 60


class Load:
    def __init__(self, url, cache):
        self.cache = cache
        self.admin = Client(url, ADMIN_TOKEN, timeout=PATIENCE)
        self.admin.declare_purpose(TENANT, PURPOSE, basis="contract")
        scope = {"banks": ["*"], "purposes": [PURPOSE], "subject": "*"}
        token = self.admin.create_token(TENANT, name="bot", role="agent", **scope)["token"]
        self.agent = Client(url, token, timeout=PATIENCE)
        self._secrets = "|".join(map(re.escape, (token, ADMIN_TOKEN)))
        self.written, self.erasures, self.her_memories = {}, {}, {}
        self.done, self.refusals, self._numbers = Counter(), Counter(), count()
        self.barred = {
            self.agent.remember(**body("Barred tea from the web", "bob", "web"))["id"],
            self.agent.remember(**body("Barred tea, stopped", "bob", source=STOPPED_SOURCE))["id"],
        }
        self.admin.kill(TENANT, scope="source", target=STOPPED_SOURCE, reason="A drill")
        self._victims = (f"person{n}" for n in range(3000))
        notes = (*(f"person{n}" for n in range(3000)), *BYSTANDERS)
        cache.client.mset({_key(subject): f"A note on {subject}" for subject in notes})

    def write(self):
        number = next(self._numbers)
        text, subject = f"Drank tea w{number}x", BYSTANDERS[number % 2]
        self.written[self.agent.remember(**body(text, subject))["id"]] = text

    def write_many(self):
        items = [body(f"Drank tea w{next(self._numbers)}x", each) for each in BYSTANDERS]
        for item, answer in zip(items, self.agent.remember_many(items)["items"], strict=True):
            if answer["status"] != 201:
                raise ApiError(answer["status"], answer)
            self.written[answer["id"]] = item["text"]

    def recall(self):
        found = self.agent.recall(bank=BANK, subject="bob", purpose=PURPOSE, query="barred tea")
        assert self.barred.isdisjoint(each["id"] for each in found["memories"])

    def start_erasure(self):
        subject = next(self._victims)
        memory = self.agent.remember(**body("Has a secret", subject))["id"]
        erasure = self.admin.start_erasure(TENANT, subject)["id"]
        self.her_memories[erasure], self.erasures[erasure] = memory, subject
        return erasure

    def erase(self):
        """One at a time, so that a fault is likely to strike in the middle of one."""
        if not self.erasures or self.status(next(reversed(self.erasures))) != "running":
            self.start_erasure()
            return None
        return "waiting"

    def status(self, erasure):
        return self.admin.erasure(TENANT, erasure)["status"]

    def refusal(self, action):
        """None if it went through. A fault may be answered with 503, or not at all."""
        try:
            if action() != "waiting":
                self.done[action.__name__] += 1
        except Unreachable:
            code = "unreachable"
        except ApiError as error:
            if error.status != 503:
                raise
            code = error.code
        else:
            return None
        self.refusals[code] += 1
        return code

    @contextmanager
    def running(self):
        """Every kind of work goes through before the block, and again after it."""
        stopping, actions = (
            threading.Event(),
            (self.write, self.write_many, self.recall, self.erase),
        )

        def repeat(action):
            while not stopping.wait(0.05):
                self.refusal(action)

        def all_goes_through():
            before = self.done.copy()
            eventually(
                lambda: (
                    any(each.done() for each in workers)
                    or all(self.done[a.__name__] > before[a.__name__] + 1 for a in actions)
                ),
                PATIENCE,
            )

        with ThreadPoolExecutor(len(actions)) as pool:
            workers = [pool.submit(repeat, action) for action in actions]
            try:
                all_goes_through()
                yield
                all_goes_through()
            finally:
                stopping.set()
        for worker in workers:
            worker.result()

    def check(self, rows, *logs):
        """`rows` reads the data database with its own driver."""
        admin = self.admin
        for log in logs:
            said = log.read_text()
            assert said
            assert not re.search(rf"Drank|Has a secret|person\d|carol|{self._secrets}", said), log
        eventually(
            lambda: (
                {each["status"] for each in admin.every(admin.erasures, TENANT)} == {"complete"}
            ),
            PATIENCE,
        )
        keys = from_pem(admin.signing_key().encode())
        stored = {memory for (memory,) in rows("SELECT memory_id FROM revisions")}
        for erasure, subject in self.erasures.items():
            assert not self.cache.client.exists(_key(subject))
            assert self.her_memories[erasure] not in stored
            signed = json.dumps(admin.receipt(TENANT, erasure)).encode()
            assert receipt.verify(signed, keys).status == "complete"
        assert self.cache.client.exists(*map(_key, BYSTANDERS)) == len(BYSTANDERS)

        assert self.written.keys() <= stored
        found = admin.every(admin.search, TENANT, phrase="Drank tea", limit=1000)
        assert self.written.items() <= {each["id"]: each["text"] for each in found}.items()

        checkpoint = admin.audit_checkpoint(TENANT)["checkpoint"]
        log = [each.encode() for each in admin.every(admin.audit_entries, TENANT, limit=1000)]
        export.verify(checkpoint, log[: int(checkpoint.split("\n")[1])], keys)
        assert self.written.keys() <= set(re.findall(r"mem_\w+", b"".join(log).decode()))


def _key(subject):
    return f"mem:{TENANT}:{subject}:1"
