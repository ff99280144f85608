from typing import Literal

from pydantic import BaseModel
from sqlalchemy import bindparam, insert, select, update

from control.errors import Problem
from control.inputs import Input
from control.paging import Cursor, Page, page_of
from control.purposes.models import purposes
from control.transaction import Tx

# The lawful bases of GDPR Article 6(1).
Basis = Literal[
    "consent",
    "contract",
    "legal_obligation",
    "vital_interests",
    "public_task",
    "legitimate_interests",
]

_BASIS = select(purposes.c.basis).filter_by(tenant_id=bindparam("tenant"), name=bindparam("name"))


class Declaration(Input):
    basis: Basis


class Purpose(BaseModel):
    name: str
    basis: Basis


def declare(tx: Tx, name: str, basis: Basis) -> Purpose:
    identity = {"tenant_id": tx.tenant, "name": name}
    if not tx.db.execute(update(purposes).filter_by(**identity).values(basis=basis)).rowcount:
        tx.db.execute(insert(purposes).values(**identity, basis=basis))
    tx.record("purpose.declared", purpose=name, basis=basis)
    return Purpose(name=name, basis=basis)


def needs_consent(tx: Tx, purpose: str) -> bool:
    """Raises if the purpose was never declared."""
    basis = tx.db.scalar(_BASIS, {"tenant": tx.tenant, "name": purpose})
    if basis is None:
        raise Problem(403, "purpose_undeclared", "The tenant has not declared that purpose.")
    return bool(basis == "consent")


def listing(tx: Tx, cursor: Cursor) -> Page[Purpose]:
    query = select(purposes).filter_by(tenant_id=tx.tenant)
    return page_of(tx.db, query, purposes.c.name, cursor, lambda row: Purpose(**row._mapping))
