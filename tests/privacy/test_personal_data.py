"""Erased stays erased: no table escapes the list of holders, and nothing brings a subject back."""

import re

from sqlmodel import SQLModel

from control.privacy.personal_data import EXEMPT, HOLDERS

TABLES = SQLModel.metadata.tables
TELLING = re.compile(r"key_id$|_hash$|^sealed|^person$")


def test_every_table_with_a_key_a_hash_or_sealed_content_has_a_holder_or_a_reason():
    telling = {name for name, table in TABLES.items() if any(map(TELLING.search, table.c.keys()))}
    held = [table.name for holder in HOLDERS for table in holder.tables]
    assert {"revisions", "recalls", "fences"} <= telling
    assert telling - set(held) == set(EXEMPT)
    assert len(held) == len(set(held))
    assert all(EXEMPT.values())


def test_a_table_is_emptied_before_those_that_it_refers_to():
    order = [table for holder in HOLDERS for table in holder.tables]
    for at, table in enumerate(order):
        assert {key.column.table for key in table.foreign_keys}.isdisjoint(order[:at]), table.name
