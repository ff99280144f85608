"""Inspects a store as discovery does, and sees to it that its files stay as they were."""

from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from stores import looking
from stores.attached import attach
from stores.kinds import kinds, settings_class
from stores.settings import Skipped
from tests.support.world import TENANT

GUESSERS = ("files", "json_document", "jsonl", "redis", "sql")
PRODUCTS = [each for each in kinds() if each not in GUESSERS]


def recognising(address, base=Path()):
    return [kind for kind in PRODUCTS if settings_class(kind).recognises(str(address), base)]


def digests(folder):
    return {p: p.is_file() and sha256(p.read_bytes()).digest() for p in folder.rglob("*")}


@contextmanager
def unchanged(folder):
    before = digests(folder)
    assert any(before.values())
    yield
    assert digests(folder) == before


def proposed(kind, address, base=Path()):
    """The blocks, with a kind and a tenant, and the reason for each place that has none."""
    assert recognising(address, base) == [kind]
    found = settings_class(kind).propose(str(address), base)
    blocks = [{"kind": kind, "tenants": [TENANT], **e} for e in found if not isinstance(e, Skipped)]
    return blocks, dict(each for each in found if isinstance(each, Skipped))


def records_in(block, base=Path()):
    store = attach(settings_class(block["kind"]).model_validate(block), base)
    with looking.only(), store.session():
        return list(store.inventory())


def owners_in(block, base=Path()):
    return {each.subject for each in records_in(block, base)} - {None}


def keyed(url, key):
    return url.replace("://", f"://:{key}@")
