"""Folders, keyspaces and buckets, where a layout is the mapping."""

import bz2
import gzip
import io
import json
import lzma
import os
import pickle
import tarfile
import zipfile
import zlib

import ormsgpack
import pyarrow
import pytest
from pyarrow import parquet

from tests.erase.crosscheck.conftest import sqlite_database
from tests.support.world import TENANT

LINE = json.dumps({"user_id": "alice", "text": "Hello"}).encode()
OTHERS = json.dumps({"user_id": "bob", "text": "I met alice"}).encode()


@pytest.fixture
def root(tmp_path, operator):
    root = tmp_path / "notes"
    operator.stores["store"] = {"kind": "files", "path": str(root), "layout": "{subject}/"}
    operator.stores["store"]["tenants"] = [TENANT]
    return write(root, {"alice/a.md": b"Hers", "bob/a.md": b"Lunch with alice"})


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def listing(root):
    return sorted(str(each.relative_to(root)) for each in root.rglob("*") if each.is_file())


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner.jsonl", content)
    return file.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("inner.jsonl")).size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def in_parquet(content):
    parquet.write_table(pyarrow.Table.from_pylist([json.loads(content)]), file := io.BytesIO())
    return file.getvalue()


def filled_into(template):
    return lambda line: template.format(**json.loads(line)).encode()


FORMS = {
    "all.jsonl": lambda line: OTHERS + b"\r\n" + line + b"\r\n",
    "all.json": lambda line: json.dumps([json.loads(line)], indent=2).encode("utf-8-sig"),
    "all.txt": lambda line: line.decode().encode("utf-16"),
    "all.gz": gzip.compress,
    "all.bz2": bz2.compress,
    "all.xz": lzma.compress,
    "all.z": zlib.compress,
    "all.zip": lambda line: zipped(gzip.compress(line)),
    "all.tgz": tarred,
    "all.parquet": in_parquet,
    "all.pkl": lambda line: pickle.dumps(json.loads(line)),
    "all.msgpack": lambda line: ormsgpack.packb(json.loads(line)),
    "all.csv": filled_into("Export\n\nuser_id;text\n{user_id};{text}\n"),
    "app.log": filled_into("12:00 user={user_id} said {text}"),
    "paths.log": filled_into("Opened /u/{user_id}-2bd806c97f0e/a.db now"),
    "all.yaml": filled_into("- user: {user_id}\n  text: {text}"),
    "storage/docstore.json": lambda line: b'{"data": {"n1": {"metadata": %s}}}' % line,
}


@pytest.mark.parametrize("name", FORMS)
def test_a_shared_file_is_read_in_any_form_and_a_mention_in_it_is_no_trace(root, operator, name):
    write(root, {name: FORMS[name](OTHERS)})
    assert (operator.erase(), operator.hits) == ("complete", [])
    write(root, {name: FORMS[name](LINE)})
    assert (operator.state(), operator.found()) == ("remaining", {("value", name, "remaining")})


def test_a_database_in_the_folder_is_searched_unless_a_store_maps_it(root, operator):
    db = sqlite_database(root / "chat.db")
    db.run("CREATE TABLE t(id, user_id); INSERT INTO t VALUES (1, 'alice'), (2, 'bob')")
    operator.erase(dry_run=True)
    assert operator.found() == {("value", "chat.db", "remaining")}
    operator.stores["db"] = db.store("t")
    assert (operator.erase(dry_run=True), operator.hits) == ("planned", [])


def test_memwardens_own_folder_is_not_opened(root, operator, monkeypatch):
    operator.stores["store"] |= {"path": str(root.parent), "layout": "notes/{subject}/"}
    opened, usual = [], os.open
    monkeypatch.setattr(
        os, "open", lambda name, *a, **k: opened.append(name) or usual(name, *a, **k)
    )
    assert operator.erase() == "complete"
    assert ("a.md" in opened, "memwarden.db" in opened) == (True, False)


def test_a_stray_file_is_named_to_the_operator_but_not_in_the_receipt(root, operator):
    write(root, {"alice.md": b"Hers", "alice2.md": b"", "bob.md": b"His", "all.jsonl": LINE})
    assert operator.state() == "remaining"
    assert {hit["place"] for hit in operator.hits} == {"alice.md", "all.jsonl"}
    detail = operator.verdicts["store"]["detail"]
    assert "file {subject}.md (1 record); file all.jsonl (1 record)" in detail
    operator.apply()
    write(root, {"all.jsonl": OTHERS})
    assert operator.stores["store-2"]["layout"] == "{subject}.md"
    assert operator.erase() == "complete"
    assert listing(root) == ["alice2.md", "all.jsonl", "bob.md", "bob/a.md"]


@pytest.mark.parametrize(
    "content", [b"\x28\xb5\x2f\xfd....", gzip.compress(LINE)[:-12]], ids=["zstd", "cut short"]
)
def test_a_file_that_cannot_be_read_is_unchecked(root, operator, content):
    write(root, {"dump": content})
    assert (operator.state(), operator.hits[0]["kind"]) == ("unchecked", "unreadable")


def test_a_whole_name_takes_that_file_and_nothing_that_only_starts_like_it(root, operator):
    others = {"alice.md.d/bob": b"", "alice2.md": b"", "x/alice.md": b""}
    write(root := root / "flat", {"alice.md": b"Hers", **others})
    operator.stores["store"] |= {"path": str(root), "layout": "{subject}.md"}
    assert operator.erase("x/alice") == "incomplete"
    operator.erase()
    assert (operator.verdicts["store"]["found"], listing(root)) == (1, sorted(others))


def test_a_number_names_a_file_only_in_the_owners_place_or_after_a_label(root, operator):
    write(
        root,
        dict.fromkeys(("7/a", "8/7.md", "report-7.md", "17.md", "7.md", "user_7.json"), b""),
    )
    operator.erase("7")
    assert {hit["place"] for hit in operator.hits} == {"7.md", "user_7.json"}


def test_a_backup_that_the_layout_takes_for_another_tenant_is_found(root, operator):
    names = (
        "acme/alice/a",
        "globex/alice/a",
        "globex/alice.md",
        "2026/acme/alice/a",
        "logs/alice.log",
    )
    write(root := root / "all", dict.fromkeys(names, b""))
    operator.stores["store"] |= {"path": str(root), "layout": "{tenant}/{subject}/"}
    operator.erase()
    assert {hit["place"] for hit in operator.hits} == {"2026/acme/alice/a", "logs/alice.log"}


def test_a_retained_folder_covers_what_is_in_it(root, operator):
    write(root, {"invoices/2026/alice.pdf": b""})
    operator.stores["store"]["retained"] = {"invoices/": "Tax law"}
    assert operator.erase() == "complete"
    [kept] = operator.verdicts["store"]["cross_check"]["retained"]
    assert (kept["reason"], "alice" in kept["place"]) == ("Tax law", False)


def test_a_subject_who_has_the_tenants_name_is_not_found_in_every_path(root, operator):
    write(root := root / "all", dict.fromkeys(["acme/acme/a", "acme/bob/a", "acme/README"], b""))
    operator.stores["store"] |= {"path": str(root), "layout": "{tenant}/{subject}/"}
    assert (operator.erase("acme"), listing(root)) == ("complete", ["acme/README", "acme/bob/a"])


def test_a_verdict_names_nobody_who_is_in_a_files_name(root, operator):
    names = ["Alice Liddell oncology.txt", "exports/carla.jones/dump.json", "alice-%00.json"]
    write(root, dict.fromkeys(names, LINE))
    operator.erase()
    assert sorted({hit["summary"] for hit in operator.hits}) == [
        "file exports/*/dump.json",
        "file {subject} *.txt",
        "file {subject}-\\x00.json",
    ]


def test_a_link_that_is_not_followed_is_named_as_not_searched(root, operator):
    (root / "exports").symlink_to(write(root.parent / "volume", {"all.jsonl": LINE}))
    assert operator.state() == "deleted"
    assert "symbolic links" in operator.verdicts["store"]["cross_check"]["not_searched"][0]


def test_a_folder_that_may_not_be_read_is_unchecked_until_it_is_retained(
    root, operator, monkeypatch
):
    def refusing(name, *args, usual=os.open, **options):  # as the tests may run as root
        if "lost+found" in str(name):
            raise PermissionError
        return usual(name, *args, **options)

    write(root, {"lost+found/x": b""})
    monkeypatch.setattr(os, "open", refusing)
    assert (operator.state(), operator.hits[0]["place"]) == ("unchecked", "lost+found")
    operator.apply("retain")
    assert operator.erase() == "complete"


def test_a_path_of_any_length_is_read(root, operator):
    folder = os.open(root / "bob", os.O_RDONLY)
    for _ in range(25):
        os.mkdir("d" * 200, dir_fd=folder)
        parent, folder = folder, os.open("d" * 200, os.O_RDONLY, dir_fd=folder)
        os.close(parent)
    os.close(folder)
    assert operator.erase() == "complete"
