"""Rotating the signing key."""

import json
import sqlite3
from contextlib import closing

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from audit.checkpoint import open_checkpoint
from audit.keys import from_pem
from audit.merkle import ProofError
from control.app.local import open_local
from control.base.errors import Problem
from control.core.keys import signing
from erase.receipt import ReceiptError, verify
from tests.support.backups import KEYS, Site
from tests.support.world import TENANT, refused


def signed(world, subject):
    receipt = json.dumps(world.admin.receipt(TENANT, world.erase(subject)["id"])).encode()
    return receipt, world.admin.audit_checkpoint(TENANT)["checkpoint"]


def published(world):
    return from_pem(world.admin.signing_key().encode())


def test_what_was_signed_before_a_rotation_verifies_after_it_unless_its_key_is_revoked(world):
    eras = [signed(world, "alice")]
    [first] = published(world)
    with open_local(world.warden.config) as replica:
        replica.client().rotate_signing_key()
    eras.append(signed(world, "bob"))
    for receipt, note in eras:
        assert verify(receipt, published(world)).status == "complete"
        assert open_checkpoint(note, published(world)).size
    # A program that knows of one key alone reads the one in use.
    assert verify(eras[1][0], load_pem_public_key(world.admin.signing_key().encode()))
    with pytest.raises(ReceiptError):
        verify(eras[1][0], first)

    leaked = world.admin.signing_keys()["items"][0]["id"]
    with refused(404, "not_found"):
        world.admin.rotate_signing_key(revoke=["sig_none"])
    world.admin.rotate_signing_key(revoke=[leaked])
    states = [key["state"] for key in world.admin.signing_keys()["items"]]
    assert states == ["revoked", "retired", "current"]
    assert verify(eras[1][0], published(world))
    with pytest.raises(ReceiptError):
        verify(eras[0][0], published(world))
    with pytest.raises(ProofError):
        open_checkpoint(eras[0][1], published(world))
    rotations = [e["facts"] for e in world.events() if e["action"] == "signing_key.rotated"]
    assert [each["revoked"] for each in rotations] == [[], [leaked]]


def test_of_two_rotations_at_once_one_is_refused(embedded, monkeypatch):
    mint = signing.mint

    def overtaken(*args):
        monkeypatch.undo()
        embedded.admin.rotate_signing_key()
        return mint(*args)

    monkeypatch.setattr(signing, "mint", overtaken)
    with refused(409, "key_changed"):
        embedded.admin.rotate_signing_key()
    assert len(published(embedded)) == 2
    assert [event["action"] for event in embedded.events()].count("signing_key.rotated") == 1


def test_a_key_written_into_the_key_store_is_not_trusted(embedded):
    embedded.admin.rotate_signing_key()
    other = Ed25519PrivateKey.generate().public_key().public_bytes_raw()
    with closing(sqlite3.connect(embedded.data_dir / "keys.db")) as db, db:
        assert db.execute("SELECT sum(length(wrapped) > 0) FROM signing_keys").fetchone() == (1,)
        db.execute("UPDATE signing_keys SET earlier = ?", [other])
    with pytest.raises(Problem):
        signing.current(embedded.warden.key_store)


def test_backups_from_both_sides_of_a_rotation_restore(tmp_path, run):
    site = Site(tmp_path, {}, run)
    with site.open() as world:
        world.write("note one")
        assert run("erase --tenant acme --subject bob --yes --receipt r.json")[0] == 0
    site.do("create old.bak")
    site.do("create-keys old-keys.bak")
    assert run("keys rotate-signing")[0] == 0
    site.do("create new.bak")
    site.do("create-keys new-keys.bak")
    (tmp_path / "public.pem").write_text(run("signing-key")[1], newline="\r\n")
    assert run("verify r.json --key public.pem")[0] == 0
    site.do("restore-keys old-keys.bak --yes")
    site.do("restore old.bak --yes")

    site.lose(KEYS)
    site.do("restore-keys old-keys.bak --yes", status=1)  # its journal has a gap
    assert "newer than the key store" in site.refusal("restore new.bak --yes")
    site.do("restore-keys new-keys.bak --yes", status=1)
    site.accept_any_gap(site.do("restore new.bak --yes", status=1))
    with site.open() as world:
        assert world.texts("note") == {"note one"}

    first, _ = json.loads(run("keys list-signing --json")[1])["items"]
    assert run(f"keys rotate-signing --revoke {first['id']}")[0] == 0
    for line in ("restore old.bak --yes", "restore-keys old-keys.bak --yes"):
        assert "revoked" in site.refusal(line)
