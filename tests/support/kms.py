"""A real Vault and moto's KMS on loopback, and ways to look at keys without memwarden."""

import os
import sqlite3
from contextlib import closing, contextmanager, suppress

import boto3
import hvac
from moto.server import ThreadedMotoServer

from control.base.db import Database
from control.core.keys.keyring import Keyring
from control.core.keys.store import KeyStore
from tests.support.processes import eventually, free_port, listening
from tests.support.programs import installed
from tests.support.world import TENANT

REGION, VAULT_TOKEN = "eu-west-1", "a-test-token"


class Aws:
    def __init__(self, url):
        self.block = {"endpoint_url": url, "region": REGION}
        self.client = boto3.client("kms", endpoint_url=url, region_name=REGION)

    def settings(self, **more):
        return {"default": "far", "timeout_seconds": 60, "aws": {"far": self.block}, **more}

    def own_key(self, **options):
        return self.client.create_key(**options)["KeyMetadata"]["Arn"]

    def describe(self, key_id):
        return self.client.describe_key(KeyId=key_id)["KeyMetadata"]

    def works(self, key_id):
        return self.describe(key_id)["KeyState"] == "Enabled"


class Vault:
    def __init__(self, url):
        self.block = {"url": url, "token": VAULT_TOKEN}
        self.client = hvac.Client(url, VAULT_TOKEN)
        self.transit = self.client.secrets.transit

    def settings(self, **more):
        return {"default": "far", "timeout_seconds": 60, "vault": {"far": self.block}, **more}

    def own_key(self, **options):
        name = f"own-{os.urandom(4).hex()}"
        self.transit.create_key(name, **options)
        return name

    def works(self, key_id):
        with suppress(hvac.exceptions.InvalidPath):  # its answer when it has no key at all
            return key_id in self.transit.list_keys()["data"]["keys"]
        return False


@contextmanager
def running_moto():
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    try:
        yield Aws(f"http://127.0.0.1:{port}")
    finally:
        server.stop()


@contextmanager
def running_vault(folder):
    port, log = free_port(), folder / "vault.log"
    command = [installed("vault") / "bin/vault", "server", "-dev", "-dev-no-store-token"]
    command += [f"-dev-root-token-id={VAULT_TOKEN}", f"-dev-listen-address=127.0.0.1:{port}"]
    with listening(command, port, log, env={"HOME": str(folder), "PATH": os.environ["PATH"]}):
        eventually(lambda: "Root Token" in log.read_text())
        vault = Vault(f"http://127.0.0.1:{port}")
        vault.client.sys.enable_secrets_engine("transit")
        yield vault


def query(file, sql):
    with closing(sqlite3.connect(file)) as db, db:
        return db.execute(sql).fetchall()


def copy_key_store(world, target):
    query(world.data_dir / "keys.db", f"VACUUM INTO '{target}'")
    return target


def key_in_copy(world, copy, subject):
    """What someone with an old key store and today's access to the KMS gets of a subject's key."""
    with closing(Database(None, copy.parent, copy)) as database:
        keys = Keyring(KeyStore(database, world.warden.key_store.kms), TENANT)
        return keys.find(keys.subject_owner(subject)).key.secret
