"""A shape describes a row truthfully, and does not wrap it."""

from typing import Protocol

import pytest
from sqlalchemy import literal, select

from control.base.prepared import Prepared
from control.base.rows import columns_of, fetch, fetch_by
from control.core.revisions.models import BankRow, Named, RevisionRow, banks, revisions
from tests.support.world import TENANT


class Flagged(Named, Protocol):
    flag: bool


def test_a_whole_row_is_the_one_that_sqlalchemy_gives(world):
    world.write("The office is in Leeds.")
    with world.warden.read(TENANT) as tx:
        plain = tx.db.execute(select(banks).filter_by(tenant_id=TENANT)).first()
        typed = fetch_by(tx.db, BankRow, tenant_id=TENANT, name=plain.name).one()
        assert (type(typed), typed) == (type(plain), plain)
        assert fetch_by(tx.db, BankRow, tenant_id="nobody").first() is None


def test_a_shape_selects_its_own_and_its_inherited_columns(world):
    world.write("The office is in Leeds.")
    query = select(*columns_of(revisions, Flagged), literal(True).label("flag"))
    with world.warden.read(TENANT) as tx:
        row = fetch(tx.db, Flagged, query).one()
    assert row._fields == ("memory_id", "number", "flag")


@pytest.mark.parametrize(("shape", "lacking"), [(Flagged, "'flag'"), (RevisionRow, "'sealed'")])
def test_a_query_that_lacks_a_column_of_its_shape_is_refused(world, shape, lacking):
    query = select(*columns_of(revisions, Named))
    with pytest.raises(TypeError, match=lacking):
        Prepared(query, shape)
    with world.warden.read(TENANT) as tx, pytest.raises(TypeError, match=lacking):
        fetch(tx.db, shape, query)
