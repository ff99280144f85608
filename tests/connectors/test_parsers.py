"""Seeded properties of what the connectors parse. Where it can, the store itself is the judge."""

import json
import sqlite3
from contextlib import closing
from unicodedata import normalize
from urllib.parse import quote
from uuid import UUID

import pydantic
from pymilvus import DataType

from control.recovery.scans.records import unescaped
from stores import blobs
from stores.identifiers import canonical
from stores.ladybug.graph import opened, quoted
from stores.ladybug.schema import named_types
from stores.layout_guess import guess_layouts
from stores.milvus import images
from stores.milvus.filters import Schema
from stores.rows import as_integers
from stores.sql import schema
from stores.sql.settings import SqlSettings, without_passwords
from tests.support.damage import ROUNDS, damaged, noise


def test_a_full_text_index_is_traced_to_the_table_that_sqlite_reads_for_it(rng):
    def spelt(name):
        mark = rng.choice("'\"`" + "[" * ("]" not in name) + " " * name.isalnum())
        return f"[{name}]" if mark == "[" else f"{mark}{name.replace(mark, mark * 2)}{mark}"

    def gap():
        return rng.choice(["", "", " ", "\n", "/* a, content=b */", "-- it's (content='')\n"])

    for _ in range(ROUNDS):
        table, rowid = (each + noise(rng, "aé0 ,=)\"'`[]-", 4) for each in "tr")
        if "'" in table + rowid:  # FTS5 itself then fails, as it pastes the name into a query
            table, rowid = "t", "r"
        column = rng.choice(["body", "content", "a, content=b"])
        is_fed = rng.random() < 0.8
        options = [f"{rng.choice(['content', 'CONTENT'])} = {spelt(table)}"] * is_fed
        options += [f"content_rowid={spelt(rowid)}"] * is_fed
        parts = rng.sample([spelt(column), *options], 1 + len(options))
        arguments = ",".join(gap() + each + gap() for each in parts)
        with closing(sqlite3.connect(":memory:")) as db:
            names = ", ".join(map(schema.quote, (rowid, column)))
            db.execute(f"CREATE TABLE {schema.quote(table)}({names})")
            db.execute(f"INSERT INTO {schema.quote(table)} VALUES (7, 'tea')")
            using = f"USING {gap()}{spelt('fts5')}{gap()}"
            db.execute(f"CREATE VIRTUAL TABLE w {using}({arguments})")
            assert db.execute("SELECT rowid, * FROM w").fetchall() == [(7, "tea")] * is_fed
            expected = ("w", table, rowid) if is_fed else ("w", None, "rowid")
            assert schema.text_indexes(db) == [schema.TextIndex(*expected)], arguments


def test_a_subject_is_a_number_or_a_uuid_only_as_the_store_would_spell_it(rng):
    for _ in range(ROUNDS):
        number = rng.getrandbits(rng.randrange(64)) * rng.choice([1, -1])
        assert as_integers([str(number)]) == [number]
        typed = damaged(rng, str(number))
        assert all(str(each) == typed and each.bit_length() < 64 for each in as_integers([typed]))
        stored = str(UUID(int=rng.getrandbits(128)))
        assert {canonical(each) for each in (stored.upper(), stored.replace("-", ""))} == {stored}
        other = damaged(rng, stored)
        assert (read := canonical(other)) == normalize("NFC", other) or UUID(read) == UUID(other)


def test_an_address_is_proposed_without_its_password_and_refused_without_quoting_it(rng):
    block = {"kind": "sql", "table": "t", "tenants": ["a"], "fields": {"id": "i", "subject": "s"}}
    for _ in range(ROUNDS):
        password = f"p{noise(rng)}canary{noise(rng)}"  # digits and a slash would be a port
        for spelling in (quote(password, safe=""), password):
            for url in (
                f"postgresql://u:{spelling}@h:1/d",
                f"postgresql://h/d?password={spelling}",
            ):
                try:
                    accepted = SqlSettings(**block, url=url).url.get_secret_value()
                except pydantic.ValidationError as error:
                    assert spelling == password
                    assert "canary" not in error.errors()[0]["msg"]  # noqa: PT017
                else:
                    if "&" not in spelling:  # which would begin another option
                        assert "canary" not in without_passwords(accepted), url
        encoded = quote(password, safe="")
        url = f"redis://u:{encoded}@h:1/2?ssl_password={encoded}&protocol=2"
        assert without_passwords(url) == "redis://u@h:1/2?protocol=2"


def test_a_scan_reads_json_as_a_program_would(rng):
    for _ in range(ROUNDS):
        text = noise(rng)
        assert unescaped(json.dumps({"k": text})) == f'{{"k": "{text}"}}'
        unescaped(damaged(rng, json.dumps([text, "\ud800"]))).encode()


def test_an_image_gives_back_what_was_captured(rng):
    kinds = {"id": DataType.VARCHAR, "meta": DataType.JSON, "bits": DataType.BINARY_VECTOR}
    fields = [
        {"name": n, "type": t, "params": {}, "is_primary": n == "id"} for n, t in kinds.items()
    ]
    collection = Schema({"collection_name": "c", "fields": fields})
    for _ in range(ROUNDS):
        attributes, content = {noise(rng): noise(rng)}, rng.randbytes(rng.randrange(40))
        assert blobs.unpack(blobs.image_of("k", "s", attributes, content)) == (attributes, content)
        entity = {"id": noise(rng), "meta": json.dumps({"base64": noise(rng)}), "bits": content}
        row = images.Placed(rng.choice([None, "p"]), entity)
        assert images.unpack(images.pack(row, images.shape(collection)), collection) == row


def test_a_layout_is_guessed_from_its_keys_and_any_keys_give_a_guess_or_none(rng):
    for _ in range(ROUNDS // 3):
        layout = rng.choice(["", "mem/", "a/b/"]) + rng.choice(["", "user_", "id="]) + "{subject}/"
        people = {f"{rng.getrandbits(30)}" for _ in range(rng.randrange(2, 9))}
        keys = [layout.format(subject=each) + "note" for each in people]
        assert guess_layouts(keys, "/") == [layout]
        assert all(
            "{subject}" in each for each in guess_layouts([damaged(rng, k) for k in keys], "/")
        )


def test_every_type_that_ladybug_has_stored_is_found_in_its_file(rng, tmp_path):
    names = {f"T{n}" + noise(rng, "aZ_0 é)", rng.choice([4, 90])) for n in range(20)}
    with opened(tmp_path / "graph", 64) as graph:
        for name in names:
            graph.run(f"CREATE TYPE {quoted(name)} AS INT64")
    assert named_types(tmp_path / "graph") >= names
