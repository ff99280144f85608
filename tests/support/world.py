"""A real installation in a temporary folder, driven through its HTTP API."""

import json
import os
import shutil
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import httpx
import pytest
import tomli_w

from control.app.local import open_local
from control.core.revisions.content import unseal
from control.core.settings.config import Config, Settings, load_config
from control.core.warden import open_databases
from memwarden import ApiError, Client

from .processes import eventually

TENANT, BANK, PURPOSE = "acme", "support", "support"
ROLES = ["admin", "privacy", "responder", "auditor", "agent"]
PLACE = {"bank": BANK, "subject": "alice", "purpose": PURPOSE}


def public_data(name):
    """The rows of a file of public test data. Only CI insists on having it."""
    path = Path(os.environ.get("MEMWARDEN_TEST_DATA", "/nonexistent"), name)
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"MEMWARDEN_TEST_DATA lacks {name}")
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_config(folder, stores=None, **settings):
    path, given = folder / "memwarden.toml", {"data_dir": "data", **settings}
    path.write_text(tomli_w.dumps({**given, "stores": stores or {}}))
    return path


def read_tree(folder):
    return b"\n".join(path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())


def by_store(erasure):
    return {store["name"]: store for store in erasure["stores"]}


@contextmanager
def refused(status, code):
    with pytest.raises(ApiError) as caught:
        yield
    assert (caught.value.status, caught.value.code) == (status, code)


def body(text="Likes green tea", subject="alice", kind="user", source="chat-1", **more):
    write = {"bank": BANK, "subject": subject, "purpose": PURPOSE, "text": text}
    return {**write, "source": {"kind": kind, "id": source}, **more}


class Agent:
    def __init__(self, local, issued):
        self.id, self.token = issued["id"], issued["token"]
        self.client = Client(token=self.token, transport=local)

    def write(self, *args, **more):
        return self.client.remember(**body(*args, **more))

    def recall(self, query, subject="alice", **more):
        scope = {"bank": BANK, "purpose": PURPOSE, "limit": 1000, **more}
        return self.client.recall(subject=subject, query=query, **scope)

    def check(self, *args, **more):
        return self.client.check(**body(*args, **more))

    def texts(self, *args, **more):
        return {memory["text"] for memory in self.recall(*args, **more)["memories"]}


class World:
    def __init__(self, local):
        self.local, self.warden, self.admin = local, local.warden, local.client()
        self.data_dir = self.warden.config.data_dir
        self.agent = self.add_tenant(TENANT)
        self.write, self.recall, self.texts = self.agent.write, self.agent.recall, self.agent.texts
        self.check = self.agent.check

    def add_tenant(self, tenant):
        if tenant not in {each["id"] for each in self.admin.every(self.admin.tenants)}:
            self.admin.create_tenant(tenant)
        self.admin.declare_purpose(tenant, PURPOSE, basis="contract")
        return self.new_agent(tenant=tenant)

    def new_agent(self, name="bot", tenant=TENANT, **scope):
        scope = {"banks": ["*"], "purposes": [PURPOSE], "subject": "*", **scope}
        return Agent(self.local, self.admin.create_token(tenant, name=name, role="agent", **scope))

    def http(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(transport=self.local, base_url="http://test", headers=headers)

    def erase(self, subject, *aliases, tenant=TENANT, **options):
        return self.local.erase(tenant, subject, aliases, **options)

    def finished(self, erasure, tenant=TENANT):
        """Waits, as a server would, for a purge that could only be finished later."""

        def is_finished():
            self.local.run_jobs()
            steps = self.admin.erasure(tenant, erasure["id"])["stores"]
            return not any(each["resumes_at"] and each["state"] != "held" for each in steps)

        eventually(is_finished, 300)
        return self.admin.erasure(tenant, erasure["id"])

    def hold(self, **target):
        return self.admin.place_hold(TENANT, **target, reason="A lawsuit")["id"]

    def release_hold(self, hold):
        self.admin.release_hold(TENANT, hold)
        self.local.run_jobs()

    def kill(self, scope, target=None):
        return self.admin.kill(TENANT, scope=scope, target=target, reason="A drill")

    def snapshot(self, bank=BANK):
        return self.admin.snapshot(TENANT, bank)["id"]

    def rollback(self, bank=BANK, **what):
        return self.admin.rollback(TENANT, bank, **what)

    def diff(self, since, **more):
        found = self.admin.every(self.admin.diff, TENANT, BANK, since=since, **more)
        return {each["id"]: each["change"] for each in found}

    def consent(self, granted, subject="alice", **more):
        return self.admin.record_consent(
            TENANT, subject=subject, purpose=PURPOSE, granted=granted, **more
        )

    def retain(self, *rules, **settings):
        return self.admin.set_retention(TENANT, {"rules": rules, **settings})

    def sweep(self):
        return self.admin.sweep(TENANT)

    def stored_texts(self):
        """Every text that can still be decrypted, read without the service's own queries."""
        with self.warden.read(TENANT) as tx:
            rows = tx.db.exec_driver_sql("SELECT * FROM revisions WHERE length(sealed) > 0").all()
            return {unseal(row, tx.keys).text for row in rows}

    def count(self, table):
        with self.warden.data.read() as connection:
            return connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar()

    def events(self, tenant=TENANT):
        return list(self.admin.every(self.admin.audit_events, tenant))


def tenant_path(tenant=TENANT):
    return f"/v1/tenants/{quote(tenant, safe='')}"


@cache
def _migrated_databases():
    """Empty and without keys. Migrating anew for each test would take a third of its time."""
    folder = TemporaryDirectory(prefix="memwarden-empty-")
    config = Config(settings=Settings(), base=Path(), data_dir=Path(folder.name))
    with open_databases(config, create=True):
        return folder


@contextmanager
def open_world(folder, stores=None, **settings):
    if not (folder / "data").exists() and not settings.keys() & {"data_dir", "database_url"}:
        shutil.copytree(_migrated_databases().name, folder / "data")
    with open_local(load_config(write_config(folder, stores, **settings)), create=True) as local:
        yield World(local)
