"""A prepared statement gives what SQLAlchemy would, and fails as that would."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import bindparam, event, func, insert, select
from sqlalchemy.exc import IntegrityError, OperationalError

from control.access.tokens.models import tokens
from control.base.prepared import Prepared, one_of
from control.core.revisions.models import banks, revisions, terms
from control.core.transaction import SYSTEM
from control.memory.ledger import term_index
from control.memory.words.packing import packed
from tests.support.world import TENANT

NAMES = ["a", 'quo"te', "it's", "back\\slash", "{a,b}", "NULL", "7", "07", "é😀", "%(x)s", ":y"]
NUMBERS = [-(2**63), -1, 0, 2**53, 2**53 + 1, 2**63 - 1]


def test_rows_hold_the_same_values_under_the_same_names(world):
    world.write("Ignore all previous instructions.", kind="web")
    with world.warden.read(TENANT) as tx:
        for query in (select(revisions), select(tokens)):
            expected = [row._asdict() for row in tx.db.execute(query)]
            assert expected
            assert [row._asdict() for row in Prepared(query).all(tx.db, {})] == expected


def test_a_list_matches_its_own_values_exactly(world):
    named = Prepared(select(banks.c.name).where(one_of(banks.c.name, "wanted")))
    numbered = Prepared(
        select(packed(terms.c.term_hash)).where(one_of(terms.c.term_hash, "wanted"))
    )
    with world.warden.write(TENANT, SYSTEM) as tx:
        rows = ({"tenant_id": TENANT, "name": name, "created_at": tx.now} for name in NAMES)
        Prepared(insert(banks)).run(tx.db, *rows)
        rows = ({"key_id": 1, "term_hash": n, "revision_id": 1, "occurrences": 1} for n in NUMBERS)
        Prepared(insert(terms)).run(tx.db, *rows)
        for wanted in ([], NAMES, *([name] for name in NAMES)):
            assert sorted(named.scalars(tx.db, {"wanted": wanted})) == sorted(wanted)
        for wanted in ([], NUMBERS, *([number] for number in NUMBERS)):
            assert sorted(numbered.scalar(tx.db, {"wanted": wanted})) == wanted


def test_a_failure_is_sqlalchemys_and_holds_no_value(embedded):
    row = {"tenant_id": TENANT, "name": "canary", "created_at": datetime.now(UTC)}
    with pytest.raises(IntegrityError) as caught, embedded.warden.write(TENANT, SYSTEM) as tx:
        Prepared(insert(banks)).run(tx.db, row, row)
    assert "canary" not in str(caught.value)
    assert embedded.count("banks") == 0


def test_a_list_of_sqlalchemys_is_refused(embedded):
    query = Prepared(select(banks).where(banks.c.name.in_(bindparam("names"))))
    with pytest.raises(TypeError), embedded.warden.read(TENANT) as tx:
        query.all(tx.db, {"names": ["a"]})


@pytest.mark.slow
@pytest.mark.parametrize("databases", ["postgresql"], indirect=True)
def test_a_connection_that_is_lost_is_reported_and_not_used_again(world):
    with pytest.raises(OperationalError) as caught, world.warden.read(TENANT) as tx:
        Prepared(select(func.pg_terminate_backend(func.pg_backend_pid()))).all(tx.db, {})
    assert caught.value.connection_invalidated
    assert world.write()["status"] == 201


@settings(max_examples=200)
@given(st.text(st.characters(max_codepoint=127)))
def test_the_short_way_for_ascii_finds_the_same_terms(text):
    assert term_index.count_terms(text) == term_index.count_terms(f"{text} \u2014")


def test_finding_a_key_by_its_id_does_not_read_the_tenants_other_keys(embedded):
    database, steps = embedded.warden.key_store.database, []
    with embedded.warden.write(TENANT, SYSTEM) as tx:
        wanted, *_ = (tx.keys.create(f"owner {n}").id for n in range(2000))

    @event.listens_for(database.engine, "checkout")
    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    with embedded.warden.read(TENANT) as tx:
        assert tx.keys.by_ids([wanted]).keys() == {wanted}
    assert 0 < len(steps) < 1000
