"""Seeded properties of the parsers written here. What was written is read back, and a damaged
copy gives the parser's own error or, where it is signed, exactly what the original says.

Layouts, imports, edits of memory files and the detectors have theirs beside their other tests.
"""

import csv
import io
import json
import posixpath
import shutil
import tracemalloc
import unicodedata
from base64 import urlsafe_b64encode
from contextlib import suppress
from datetime import date, datetime, timedelta
from urllib.parse import unquote
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_LZMA, ZIP_STORED, ZipFile

import openpyxl
import pydantic
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from starlette.requests import Request
from typer import BadParameter

from audit import export
from audit.checkpoint import Checkpoint, open_checkpoint
from audit.keys import from_pem, to_pem
from audit.merkle import ProofError
from control.access.identity import jwks, oidc, proxy
from control.access.identity.mapping import access_of
from control.app.cli import times
from control.app.cli.settings_file import read_settings
from control.app.cli.status import UsageError
from control.assurance.backups import archive
from control.assurance.evidence import verifying as evidence
from control.base.errors import Problem, SetupError
from control.base.paging import Cursor
from control.core.keys.cipher import Key
from control.core.settings.audits import AuditSettings
from control.core.settings.config import load_config
from control.core.settings.identity import ProxySettings
from control.memory.files import paths
from control.privacy.request_state.schemas import NewAlias
from control.privacy.requests import aliases, bundle, dates, sheets
from control.privacy.requests.tables import SheetError
from control.recovery.incidents.verifying import verify_report
from control.rules.approvals.settings import Desk
from control.rules.switches import sources
from erase import receipt
from erase.receipt import ReceiptError
from tests.formats.test_formats import HERE
from tests.support.damage import ROUNDS, damaged, noise, reshaped
from tests.support.oidc import PROXY, new_key
from tests.support.world import TENANT, tenant_path
from tests.test_docs import blocks

KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))


def repacked(rng, content):
    """A ZIP file with one member damaged, or with the same members in a damaged container."""
    method = rng.choice([ZIP_STORED, ZIP_DEFLATED, ZIP_BZIP2, ZIP_LZMA])
    with ZipFile(io.BytesIO(content)) as old, ZipFile(packed := io.BytesIO(), "w", method) as new:
        victim = rng.choice(old.namelist()) if method == ZIP_STORED else None
        for name in old.namelist():
            member = old.read(name)[: 500 if method == ZIP_LZMA else None]
            new.writestr(name, damaged(rng, member) if name == victim else member)
    return packed.getvalue() if victim else damaged(rng, packed.getvalue())


def copies_of(rng, content):
    for number in range(ROUNDS):
        yield damaged(rng, content)
        if content.startswith(b"PK") and number % 8 == 0:
            yield repacked(rng, content)
        elif content.startswith(b"{") and b"\n" not in content:
            yield json.dumps(reshaped(rng, json.loads(content))).encode()


def read_log(content, keys):
    return export.verify(*export.read(io.BytesIO(content)), keys)


@pytest.mark.parametrize(
    ("name", "read", "error"),
    [
        ("receipt-1.json", receipt.verify, ReceiptError),
        ("bundle-1.zip", bundle.verify, ReceiptError),
        ("log-1.jsonl", read_log, ProofError),
        ("report-1.json", lambda it, keys: verify_report(it.decode("latin-1"), keys), ProofError),
        ("evidence-1.zip", lambda it, keys: evidence.verify(io.BytesIO(it), keys), ProofError),
    ],
)
def test_a_damaged_signed_document_is_refused_or_says_the_same(rng, name, read, error):
    pem = "evidence-1.pem" if name.startswith("evidence") else "public-1.pem"
    keys, content, refused = from_pem((HERE / pem).read_bytes()), (HERE / name).read_bytes(), 0
    original = read(content, keys)
    for copy in copies_of(rng, content):
        try:
            assert read(copy, keys) == original
        except error:
            refused += 1
    assert refused > ROUNDS / 4


@pytest.mark.parametrize("method", [ZIP_DEFLATED, ZIP_BZIP2])
def test_a_zip_file_that_understates_a_size_is_never_unpacked_whole(method):
    with ZipFile(packed := io.BytesIO(), "w", method, compresslevel=1) as bomb:
        bomb.writestr(bundle.STATEMENT, bytes(1 << 23))
        bomb.filelist[0].file_size = 100
    tracemalloc.start()
    try:
        with pytest.raises(ReceiptError):
            bundle.verify(packed.getvalue(), KEY.public_key())
        assert tracemalloc.get_traced_memory()[1] < 1 << 21
    finally:
        tracemalloc.stop()


def test_a_damaged_backup_is_refused_before_and_without_its_signature(rng, tmp_path):
    shutil.unpack_archive(HERE / "installation-1.tar.xz", tmp_path, filter="data")
    keys = from_pem((HERE / "public-1.pem").read_bytes())
    content = (tmp_path / "keys.backup").read_bytes()
    archive.verify(io.BytesIO(content), "keys", keys)
    for copy in set(copies_of(rng, content)) - {content}:
        with pytest.raises(SetupError):
            archive.verify(io.BytesIO(copy), "keys", keys)
        with suppress(SetupError):  # a backup of keys is read to find the key that signed it
            list(archive.read(io.BytesIO(copy), "keys")[1])


def test_a_checkpoint_and_a_public_key_are_read_back_and_never_as_another(rng):
    public, pem = KEY.public_key(), to_pem(KEY.public_key()).encode()
    assert from_pem(pem) == [public]
    for _ in range(ROUNDS):
        origin = "memwarden/" + noise(rng, "az09%._-")
        checkpoint = Checkpoint(origin, rng.getrandbits(rng.randrange(64)), rng.randbytes(32))
        assert open_checkpoint(note := checkpoint.sign(KEY), public) == checkpoint
        with suppress(ProofError):
            assert open_checkpoint(damaged(rng, note), public) == checkpoint
        with suppress(ValueError):
            assert len(from_pem(damaged(rng, pem))) == 1


def test_a_ciphertext_opens_only_whole_and_in_its_own_context(rng):
    key = Key(bytes(32))
    for _ in range(ROUNDS):
        plain, first, second = rng.randbytes(rng.randrange(60)), noise(rng), noise(rng)
        sealed = key.seal(plain, context := (first, second, 1))
        assert key.unseal(sealed, context) == plain
        others = {(first + second, "", 1), (first, second, "1"), (f'{first}","{second}', 1)}
        wrong = {(damaged(rng, sealed), context), *((sealed, other) for other in others)}
        for attempt in wrong - {(sealed, context)}:
            with pytest.raises(Problem):
                key.unseal(*attempt)


def test_a_cursor_is_a_number_that_a_database_can_hold_or_is_refused(rng):
    for _ in range(ROUNDS):
        number = rng.getrandbits(rng.randrange(59))
        assert Cursor(after=str(number)).after_number() == number
        with suppress(Problem, pydantic.ValidationError):
            typed = damaged(rng, str(number))
            assert 0 <= Cursor(after=typed).after_number() == int(typed) < 2**63


SPELLINGS = {
    None: ["%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%d %B %Y", "%b %d, %Y", "%Y-%m-%dT23:30:00-08:00"],
    "dmy": ["%d/%m/%Y", "%d.%m.%y", "%d-%m-%Y 14:05"],
    "mdy": ["%m/%d/%Y", "%m/%d/%y 2:05 PM"],
    "ymd": ["%y-%m-%d"],
}


def test_a_date_is_read_as_it_was_written_and_never_guessed(rng):
    for _ in range(ROUNDS):
        day = date(2000, 1, 1) + timedelta(rng.randrange(36500))
        assert dates.read(str((day - date(1899, 12, 30)).days), None) == day
        for order, spellings in SPELLINGS.items():
            assert dates.read(text := day.strftime(rng.choice(spellings)), order) == day
            try:
                assert dates.read(text, None) == day
            except ValueError as error:
                assert "ambiguous" in str(error)  # noqa: PT017
            with suppress(ValueError):
                assert isinstance(dates.read(damaged(rng, text), order), date)


def as_csv(rng, rows):
    text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = rng.choice(["\n", "\r\n"])
    mark = rng.choice(",;\t|")
    csv.writer(text, delimiter=mark, quoting=quoting, lineterminator=ending).writerows(rows)
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig"]))


def as_workbook(_, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(packed := io.BytesIO())
    return packed.getvalue()


@pytest.mark.parametrize(("write", "rounds"), [(as_csv, ROUNDS), (as_workbook, ROUNDS // 15)])
def test_a_sheet_loses_no_row_and_changes_no_subject(rng, write, rounds):
    for _ in range(rounds):
        subjects = ["s" + noise(rng, "\"',;| =é0😀") + "s" for _ in range(rng.randrange(1, 5))]
        columns = rng.sample(range(4), 4)
        rows = [sheets.REQUIRED, *([each, "erase", "gdpr", "2026-03-01"] for each in subjects)]
        content = write(rng, [[row[at] for at in columns] for row in rows])
        read = [(row.request["subject"], row.errors) for row in sheets.read(content)]
        assert read == [(each, []) for each in subjects]
        with suppress(SheetError):
            for row in sheets.read(damaged(rng, content)):
                assert row.errors or row.request.keys() >= set(sheets.REQUIRED)


def test_no_decoding_takes_an_accepted_path_out_of_the_root(rng):
    pieces, accepted = [*"//..a\uff0e‥\\ ́", "%2e", "%2f", "%25", "%", "2e", "\uff0f"], 0
    for _ in range(ROUNDS * 10):
        with suppress(ValueError):
            path = paths.canonical("/memories/" + noise(rng, pieces))
            accepted += 1
            assert paths.canonical(path) == path
            decoded = unquote(unquote(unicodedata.normalize("NFKC", path))).replace("\\", "/")
            assert f"{posixpath.normpath(decoded)}/".startswith("/memories/")
    assert accepted > ROUNDS


def test_a_source_is_named_by_its_hosts_domains_and_by_no_other(rng):
    for _ in range(ROUNDS):
        labels = ["x" + noise(rng, "aB0é") for _ in range(rng.randrange(2, 5))]
        host, rest = ".".join(labels), noise(rng)
        expected = {sources.as_domain(".".join(labels[at:])) for at in range(len(labels) - 1)}
        for source in (f"https://good.example@{host}:8/{rest}", f"a.b@{host}", f"{host}/x"):
            assert sources.domains_of(source) == expected
        assert all(map(rest.startswith, sources.stems_of(rest)))
        for domain in sources.domains_of(damaged(rng, host)):
            assert "." in domain


def test_a_typed_time_or_schedule_is_understood_or_explained(rng):
    for _ in range(ROUNDS):
        time = datetime.fromisoformat("2030-01-01T00:00Z") + timedelta(minutes=rng.randrange(10**7))
        typed = time.strftime(rng.choice(["%Y-%m-%d %H:%M", "%Y-%m-%dt%H:%Mz", "%F %R UTC"]))
        for option in (times.past(""), times.future(""), times.end("")):
            assert datetime.fromisoformat(option.parser(typed)) == time
            with suppress(BadParameter):
                wrong = damaged(rng, rng.choice([typed, "999999w", "9999-12-31"]))
                assert datetime.fromisoformat(option.parser(wrong)).tzinfo
        with suppress(pydantic.ValidationError):
            assert AuditSettings(schedule=damaged(rng, "*/5 3 * jan mon-fri")).trigger()


def test_a_damaged_config_or_settings_file_is_explained(rng, tmp_path):
    file, toml = tmp_path / "file", blocks("docs/stores.md", "toml")[0].encode()
    yaml = blocks("docs/retention.md", "yaml")[0].encode()
    for _ in range(ROUNDS // 2):
        file.write_bytes(damaged(rng, toml))
        with suppress(SetupError):
            assert load_config(file, environment=False).base == tmp_path
        file.write_bytes(damaged(rng, yaml))
        with suppress(UsageError):
            assert read_settings(file, None)[1].keys() <= {"purposes", "retention", "gate"}


def test_whatever_is_sent_as_a_jwt_names_an_issuer_or_nothing(rng):
    def encoded(*parts):
        return b".".join(urlsafe_b64encode(json.dumps(p).encode()).rstrip(b"=") for p in parts)

    parts = [{"alg": "RS256", "kid": "k", "crit": ["b64"], "b64": True}, {"iss": "us"}, "signature"]
    assert oidc.parse(encoded(*parts).decode()).issuer == "us"
    for _ in range(ROUNDS):
        wrong = [reshaped(rng, part) if rng.random() < 0.5 else part for part in parts]
        for token in (encoded(*wrong).decode(), damaged(rng, encoded(*parts).decode())):
            assert (parsed := oidc.parse(token)) is None or isinstance(parsed.issuer, str)


def test_a_damaged_key_spoils_no_other_of_its_set(rng):
    good, other = (new_key(kid).as_dict(private=False) for kid in ("good", "other"))
    for _ in range(ROUNDS):
        document = json.dumps({"keys": [reshaped(rng, other), good]}).encode()
        assert jwks._usable_keys(document)[-1].as_dict() == good


def test_a_proxys_headers_give_a_role_only_by_its_groups_exact_name(rng):
    settings, admitted = ProxySettings(**PROXY), 0
    for _ in range(ROUNDS * 3):
        groups = damaged(rng, b"staff, auditor,xadmin")
        headers = [(b"x-user", damaged(rng, b"dana")), (b"x-groups", groups)]
        scope = {"type": "http", "method": "GET", "client": ("127.0.0.2", 1), "headers": headers}
        with suppress(Problem):
            role = access_of(proxy.asserted(settings, Request(scope))).role
            assert role in map(str.strip, groups.decode().split(","))
            admitted += 1
    assert admitted > ROUNDS / 3


def test_a_damaged_credential_or_feed_cursor_is_refused(rng, embedded):
    token = embedded.admin.create_token(TENANT, name="siem", role="auditor")["token"]
    http, url = embedded.http(token), f"{tenant_path()}/audit/ocsf"
    cursor = http.get(url).json()["cursor"]
    for _ in range(ROUNDS // 5):
        header = damaged(rng, f"Bearer {token}".encode())
        is_same = header.lower().split() == [b"bearer", token.lower().encode()]
        status = http.get(url, headers={"Authorization": header}).status_code
        assert status == 401 or (is_same and token.encode() in header)
        if (after := damaged(rng, cursor)) != cursor:
            assert http.get(url, params={"after": after}).status_code in (409, 422)


def test_an_alias_keeps_its_own_spelling_and_gains_only_its_usual_one(rng):
    def spellings(kind, value):
        return aliases.spell(Desk(), [NewAlias(type=kind, value=value)])[0].spellings

    for _ in range(ROUNDS):
        digits = f"2079460{rng.randrange(1000):03}"
        phone = "+44" + "".join(rng.choice(["", "", " ", "-"]) + each for each in digits)
        assert {*spellings("phone", phone)} == {phone, f"+44{digits}"}
        with suppress(Problem, pydantic.ValidationError):
            assert spellings("phone", typed := damaged(rng, phone))[0] == typed.strip()
        with suppress(Problem, pydantic.ValidationError):
            typed = damaged(rng, "Al.Ice@Example.org")
            assert {*spellings("email", typed)} == {typed.strip(), typed.strip().lower()}
