import json
from io import BytesIO
from zipfile import ZipFile

import pypdfium2
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from control.privacy.requests import bundle
from erase.receipt import ReceiptError
from tests.support.requests import Desk
from tests.support.stores import SqliteTable, notes_of
from tests.support.world import TENANT, open_world, refused


def words_of(pdf):
    with pypdfium2.PdfDocument(pdf) as pages:
        return " ".join(" ".join(page.get_textpage().get_text_range() for page in pages).split())


def repacked(packed, **changes):
    with ZipFile(BytesIO(packed)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()} | changes
    with ZipFile(file := BytesIO(), "w") as archive:
        for name, content in files.items():
            if content is not None:
                archive.writestr(name, content)
    return file.getvalue()


def test_from_intake_to_a_bundle_that_verifies_by_the_command(embedded, run, tmp_path):
    def do(line):
        status, printed, errors = run(f"requests {line} --tenant {TENANT} --json")
        assert status == 0, errors
        return json.loads(printed)

    embedded.write("Has a knee operation")
    embedded.write("Works with Alice Quill", subject="bob")
    embedded.admin.register_place(TENANT, "old", kind="backup", expires_at="2090-05-01T00:00:00Z")
    do("settings --controller 'Acme <b>& Sons Łódź Σοφία Жук 株' --recipient tracing")
    assert do("settings --alias-type 'crm case=upper'")["recipients"] == ["tracing"]
    request = do("create --subject alice --type erase --regime uk --reference =1+1")["id"]
    do(f"identify {request} --method email")
    do(f"aliases {request} --alias 'name:Alice Quill' --alias crm:c7")
    preview = do(f"preview {request}")["preview"]["id"]
    assert do(f"approve {request} --preview {preview}")["erasure"]["status"] == "complete"
    [mention] = do(f"mentions {request}")["items"]
    do(f"decide {request} {mention['id']} --action redact")
    do(f"task {request} --recipient tracing --confirmed-by 'Their desk'")
    assert "requests close" in run(f"requests show {request} --tenant {TENANT}")[1]
    do(f"close {request} --out out")

    letter = " ".join((tmp_path / f"out/{request}-letter.txt").read_text().split())
    for said in ("memory: 1 record deleted.", "until 1 May 2090", "Information Commissioner"):
        assert said in letter
    page = words_of((tmp_path / f"out/{request}-certificate.pdf").read_bytes())
    for said in ("Certificate of erasure", "Acme <b>& Sons", "purged 1 0", "Their desk", "in time"):
        assert said in page
    assert r"Łódź Σοφία Жук \u682a" in page
    assert not {"alice", "Quill", "knee"} & set(page.split())
    assert '''"'=1+1"''' in run(f"requests list --csv --tenant {TENANT}")[1]

    (tmp_path / "public.pem").write_text(embedded.admin.signing_key())
    status, printed, _ = run(f"verify out/{request}-bundle.zip --key public.pem --json")
    assert (status, json.loads(printed)["erasure"]["status"]) == (0, "complete")
    assert "alice" not in printed.lower()
    (tmp_path / "cut.zip").write_bytes((tmp_path / f"out/{request}-bundle.zip").read_bytes()[:-99])
    assert run("verify cut.zip --key public.pem")[0] == 1


def test_a_bundle_shows_a_hold_and_what_came_after_and_cannot_be_altered(embedded):
    desk, api = Desk(embedded), embedded.admin
    embedded.write("note hers")
    hold, request = embedded.hold(subject="alice"), desk.carry_out()
    with refused(409, "request_open"):
        api.request_bundle(TENANT, request)
    assert desk.close(request)["outcome"] == "partial"
    assert "1 record must be kept for now, under a legal hold" in desk.letter(request)
    assert "We have erased" not in desk.letter(request)
    held = api.request_bundle(TENANT, request)["content"]

    api.rotate_signing_key()
    embedded.release_hold(hold)
    packed, keys = api.request_bundle(TENANT, request)["content"], embedded.warden.public_keys
    assert [bundle.verify(each, keys).erasure.status for each in (held, packed)] == [
        "held",
        "complete",
    ]
    page = words_of(api.request_certificate(TENANT, request)["content"])
    assert "Certificate of" not in page
    assert "has run again since the closing, and is complete" in page

    assert bundle.verify(repacked(packed), keys).record["id"] == request
    for change in ({"certificate.pdf": b"%PDF"}, {"receipt.json": None}, {"note.txt": b"x"}):
        with pytest.raises(ReceiptError, match="altered, added or removed"):
            bundle.verify(repacked(packed, **change), keys)
    with pytest.raises(ReceiptError, match="not signed with this key"):
        bundle.verify(packed, Ed25519PrivateKey.generate().public_key())


def test_a_letter_claims_no_erasure_of_nothing_and_no_restriction_of_a_silent_store(tmp_path):
    stores = {"app": SqliteTable(tmp_path).fill(notes_of("alice", "bob")).config()}
    with open_world(tmp_path, stores) as world:
        desk = Desk(world)
        nothing, restriction = desk.carry_out("erase", "nobody"), desk.carry_out("restrict")
        assert desk.close(nothing)["outcome"] == "fulfilled"
        assert "We looked for your data, as set out" in desk.letter(nothing)
        desk.close(restriction, partial=True)
        assert "stopped using it only if it is listed below" in desk.letter(restriction)
        assert "There is no confirmation from the store app." in desk.letter(restriction)
