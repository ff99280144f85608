"""The evidence pack: what it lists, and what verifying it detects."""

import asyncio
import csv
import hashlib
import json
from base64 import b64decode, b64encode
from datetime import UTC, datetime
from io import BytesIO, StringIO
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import httpx
import pytest

from audit import statements
from audit.keys import from_pem
from audit.merkle import ProofError
from control.access.identity import history
from control.access.tokens.service import install_admin_token
from control.app.bootstrap import open_warden
from control.assurance.evidence import layout
from control.assurance.evidence.verifying import verify
from control.core.settings.config import load_config
from erase import receipt
from memwarden import ApiError, AsyncClient, Client
from tests.support.backups import Site
from tests.support.world import TENANT, open_world, refused, write_config

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "x;=1", 'x",=1']
EVER = {"since": "2000-01-01T00:00:00Z", "until": "2999-01-01T00:00:00Z"}


def now():
    return datetime.now(UTC).isoformat()


def fetch(client, **period):
    file = BytesIO()
    assert client.evidence_pack(TENANT, file, **(EVER | period))["size"] == file.tell()
    return file


def unpacked(file):
    with ZipFile(file) as pack:
        return {name: pack.read(name) for name in pack.namelist()}


def packed(files):
    file = BytesIO()
    with ZipFile(file, "w") as pack:
        for name, content in files.items():
            pack.writestr(name, content)
    return file


def sheet(files, name):
    return list(csv.DictReader(StringIO(files[name].decode("utf-8-sig"), newline="")))


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    """Erasures before, in and after a period, and the pack that an auditor gets of it."""
    with open_world(tmp_path_factory.mktemp("year")) as world:
        admin, ids = world.admin, {}
        for person in ("before", "held", "during", "late", "after"):
            world.write("Has gout", subject=f"person-{person}")
        holds = [world.hold(subject=f"person-{person}") for person in ("held", "late")]
        for person in ("before", "held"):
            ids[person] = world.erase(f"person-{person}")["id"]
        start = now()
        world.erase("person-after", dry_run=True)
        ids["during"] = world.erase("person-during")["id"]
        ids["late"] = world.erase("person-late")["id"]
        admin.rotate_signing_key()
        admin.rotate_key(TENANT)
        admin.save_policy(TENANT, {"mode": "observe"})
        world.consent(False, subject="person-after")
        for name in FORMULAS:
            issued = admin.create_token(TENANT, name=name, role="admin")
            Client(token=issued["token"], transport=world.local).revoke_token(TENANT, issued["id"])
        world.add_tenant("globex")
        world.erase("theirs", tenant="globex")
        end = now()
        world.release_hold(holds[1])
        ids["after"] = world.erase("person-after")["id"]
        token = admin.create_token(TENANT, name="ann", role="auditor")["token"]
        file = fetch(Client(token=token, transport=world.local), since=start, until=end)
        keys = from_pem(admin.signing_key().encode())
        yield SimpleNamespace(world=world, ids=ids, files=unpacked(file), keys=keys)


def test_a_pack_lists_every_erasure_of_the_period_with_its_receipts(year):
    summary = verify(packed(year.files), year.keys)
    assert (summary.erasures, summary.gaps) == ({"held": 2, "complete": 1}, [])
    rows = sheet(year.files, "erasures.csv")
    assert [(row["id"], row["status_at_end"], row["status_now"]) for row in rows] == [
        (year.ids["held"], "held", "held"),
        (year.ids["during"], "complete", "complete"),
        (year.ids["late"], "held", "complete"),
    ]
    for row in rows:
        outcome = receipt.verify(year.files[row["receipt"]], year.keys)
        assert (outcome.id, outcome.status) == (row["id"], row["status_now"])
    verdicts = [(row["attempt"], row["state"]) for row in sheet(year.files, "erasure-stores.csv")]
    assert verdicts == [("1", "held"), ("1", "purged"), ("1", "held"), ("2", "purged")]


def test_the_histories_reach_back_before_the_period_and_stop_at_its_end(year):
    def listed(name):
        return [(row["action"], row["in_period"]) for row in sheet(year.files, name)]

    assert listed("policies.csv") == [("purpose.declared", "no"), ("policy.saved", "yes")]
    assert listed("grants.csv") == [("consent.recorded", "yes")]
    assert listed("holds.csv") == [("hold.placed", "no")] * 2
    turnover = [("token.issued", "yes"), ("token.revoked", "yes")] * len(FORMULAS)
    assert listed("roles.csv") == [("token.issued", "no"), *turnover]
    assert {("key.rotated", "yes"), ("signing_key.rotated", "yes")} < set(listed("keys.csv"))
    counts = {row["rule"]: row["events_in_period"] for row in sheet(year.files, "controls.csv")}
    assert (counts["GDPR Art. 7"], counts["OWASP ASI06"]) == ("1", "0")
    assert b"no certification" in year.files["README.md"]


def test_a_pack_holds_no_memory_text_no_name_and_no_formula(year):
    payloads = [
        b64decode(json.loads(content)["payload"])
        for name, content in year.files.items()
        if name.endswith(".json")
    ]
    text = b"".join([*payloads, *(v for k, v in year.files.items() if not k.endswith(".json"))])
    assert [word for word in (b"gout", b"person-", b"lawsuit", b"globex") if word in text] == []
    actors = [row["actor"] for row in sheet(year.files, "roles.csv")]
    assert "'=1+1" in actors
    for name in (name for name in year.files if name.endswith(".csv")):
        for separator in ",;":
            rows = csv.reader(StringIO(year.files[name].decode("utf-8-sig")), delimiter=separator)
            assert not [c for row in rows for c in row if c.strip().startswith(tuple("=+-@"))]


def without_last_line(content):
    return b"".join(content.splitlines(keepends=True)[:-1])


def edited_receipt(content):
    envelope = json.loads(content)
    payload = b64decode(envelope["payload"]).replace(b'"held"', b'"purged"')
    return json.dumps({**envelope, "payload": b64encode(payload).decode()}).encode()


@pytest.mark.parametrize(
    ("name", "edit", "even_if_signed_again"),
    [
        ("erasures.csv", without_last_line, "does not list the erasures"),
        ("erasures.csv", lambda rows: rows.replace(b"held", b"complete"), "does not list the"),
        ("roles.csv", without_last_line, "does not list the events"),
        ("log.jsonl", without_last_line, "the log ends after"),
        ("log.jsonl", lambda log: log.replace(b'"dry_run":false', b'"dry_run":true'), "not match"),
        ("receipts/", edited_receipt, "not the outcome"),
        ("receipts/", lambda _: None, "is missing"),
    ],
)
def test_an_altered_pack_is_refused(year, name, edit, even_if_signed_again):
    files = dict(year.files)
    name = next(each for each in files if each.startswith(name))
    files = {k: v for k, v in (files | {name: edit(files[name])}).items() if v}
    with pytest.raises(ProofError, match=r"altered|removed"):
        verify(packed(files), year.keys)
    scope = layout.predicate_of(files.pop(layout.MANIFEST))
    subjects = [
        {
            "name": each,
            "digest": {"sha256": hashlib.sha256(content).hexdigest()},
            "annotations": {"size": len(content)},
        }
        for each, content in files.items()
    ]
    manifest = statements.sign(
        subjects, layout.PREDICATE_TYPE, scope, year.world.warden.signing_key
    )
    with pytest.raises(ProofError, match=even_if_signed_again):
        verify(packed({**files, layout.MANIFEST: json.dumps(manifest)}), year.keys)


def test_what_is_no_pack_or_is_under_another_key_is_refused(year):
    a_receipt = next(content for name, content in year.files.items() if "receipts/" in name)
    for file, keys in [
        (packed(year.files), year.keys[1:]),
        (packed({**year.files, "notes.txt": b"All is well"}), year.keys),
        (packed({**year.files, layout.MANIFEST: a_receipt}), year.keys),
        (packed({layout.MANIFEST: b"[" * 9999}), year.keys),
        (packed({}), year.keys),
        (BytesIO(packed(year.files).getvalue()[:-30]), year.keys),
    ]:
        with pytest.raises(ProofError):
            verify(file, keys)


def test_a_period_must_have_begun_and_run_forwards(year):
    for since in ("2998-01-01T00:00:00Z", EVER["until"], "2020-01-01"):
        with refused(422, "invalid_request"):
            fetch(year.world.admin, since=since)


def test_the_asyncio_client_gets_the_same_pack(year):
    async def download(local, file):
        transport = httpx.ASGITransport(local.app)
        async with AsyncClient(token=local.owner_token, transport=transport) as client:
            with pytest.raises(ApiError, match="not_found"):
                await client.evidence_pack("nobody", file, **EVER)
            await client.evidence_pack(TENANT, file, **EVER)

    asyncio.run(download(year.world.local, file := BytesIO()))
    assert verify(file, year.keys).erasures == {"complete": 4, "held": 1}


def test_a_pack_outlives_the_tenants_key_and_a_revoked_signing_key(world):
    world.erase("alice")
    world.admin.rotate_signing_key(revoke=[world.warden.signer.id])
    world.admin.offboard(TENANT, confirm=TENANT)
    world.local.run_jobs()
    assert world.admin.key(TENANT)["state"] == "destroyed"
    file = fetch(world.admin)
    assert verify(file, world.warden.public_keys).erasures == {"complete": 2}
    assert [row["scope"] for row in sheet(unpacked(file), "erasures.csv")] == ["person", "tenant"]


def test_a_restore_that_took_an_erasure_from_the_log_is_not_passed_off_as_complete(tmp_path, run):
    site, today = Site(tmp_path, {}, run), now()[:10]
    pack = f"evidence pack p.zip --tenant {TENANT} --since {today}"
    with site.open() as world:
        site.do("create b.bak")
        lost = world.erase("alice")["id"]
        world.hold(subject="bob")
        held = world.erase("bob")["id"]
        (tmp_path / "public.pem").write_text(world.admin.signing_key())
        (tmp_path / "kept.txt").write_text(world.admin.audit_checkpoint(TENANT)["checkpoint"])
    status, printed, _ = run(f"{pack} --until {now()[:10]}")
    assert (status, "1 complete" in printed) == (0, True)
    assert run("evidence verify p.zip --key public.pem --checkpoint kept.txt")[0] == 0

    site.do("restore b.bak --yes")
    status, printed, warned = run(f"{pack} --json")
    assert (status, json.loads(printed)["erasures"]) == (3, {"lost": 1, "running": 1})
    assert "may be incomplete" in warned
    files = unpacked(tmp_path / "p.zip")
    assert [row["id"] for row in sheet(files, "erasures.csv")] == [lost, held]
    assert b"may be incomplete" in files["README.md"]
    assert run("evidence verify p.zip --key public.pem --checkpoint kept.txt")[0] == 1
    assert run(f"evidence pack p.zip --tenant {TENANT} --since {now()}")[0] == 0
    assert (
        run(f"evidence pack p.zip --tenant {TENANT} --since 2020-01-01 --until 2021-01-01")[0] == 0
    )


def test_roles_from_the_config_and_the_admin_token_are_logged_when_they_change(tmp_path):
    def proxy(role):
        headers = {"id": "x-user", "groups": "x-groups"}
        grants = [{"group": "legal", "role": role}]
        return {
            "addresses": ["127.0.0.1"],
            "tenants": [TENANT],
            "headers": headers,
            "grants": grants,
        }

    with open_world(tmp_path, proxy=proxy("auditor")) as world:
        for settings in ({"proxy": proxy("auditor")}, {"proxy": proxy("admin")}, {}, {}):
            with open_warden(load_config(write_config(tmp_path, **settings))) as started:
                history.note_everywhere(started)
                install_admin_token(started, "mw_the_same_each_time")
        rows = sheet(unpacked(fetch(world.admin)), "roles.csv")
    mapped = [json.loads(row["facts"])["grants"] for row in rows if row["action"] == "roles.mapped"]
    assert [[grant["role"] for grant in grants] for grants in mapped] == [
        ["auditor"],
        ["admin"],
        [],
    ]
    assert [row["action"] for row in rows].count("admin_token.set") == 1


def test_a_pack_of_the_first_format_still_verifies():
    folder = Path(__file__).parents[1] / "formats"
    with (folder / "evidence-1.zip").open("rb") as file:
        summary = verify(file, from_pem((folder / "evidence-1.pem").read_bytes()))
    assert summary.erasures == {"complete": 1}
