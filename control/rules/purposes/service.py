import re

from pydantic import Field
from sqlalchemy import bindparam, delete, insert, select, update

from control.base.errors import Problem, invalid, not_found
from control.base.inputs import Input, Label, Time
from control.base.paging import Cursor, Page, page_of
from control.base.prepared import Prepared
from control.base.rows import fetch_by
from control.core import journalled
from control.core.transaction import Tx
from control.rules.purposes.models import Basis, PurposeRow, purposes

# The lawful bases of GDPR Article 6(1).

_MODEL_TRAINING = re.compile(r"(ai|llm|ml|model)[\W_]?training|fine[\W_]?tun", re.IGNORECASE)
_PURPOSE = Prepared(
    select(purposes).filter_by(tenant_id=bindparam("tenant"), name=bindparam("name")), PurposeRow
)


class Agreement(Input):
    reference: Label = Field(description="Where the tenant's signed agreement is filed.")
    expires_at: Time | None = None


class Declaration(Input):
    basis: Basis
    training: bool | None = Field(
        None, description="Memories are used to train models. Left out, it stays as it was."
    )
    agreement: Agreement | None = Field(None, description="A training purpose needs one for use.")


class Purpose(Declaration):
    name: str


def resolve(tx: Tx, name: str, declaration: Declaration) -> Purpose:
    """The purpose as it would be after the declaration."""
    training, plainly_training = declaration.training, bool(_MODEL_TRAINING.search(name))
    if training is False and plainly_training:
        raise invalid("training: a purpose that is named for model training is one")
    if training is None:
        earlier = _row(tx, name)
        training = earlier.training if earlier else name.lower() == "training"
    if declaration.agreement and not (training or plainly_training):
        raise invalid("agreement: only a training purpose takes one")
    return Purpose(**{**dict(declaration), "training": training or plainly_training}, name=name)


def declare(tx: Tx, purpose: Purpose) -> Purpose:
    identity, agreement = {"tenant_id": tx.tenant, "name": purpose.name}, purpose.agreement
    row = {
        **identity,
        "basis": purpose.basis,
        "training": purpose.training,
        "agreement_reference": agreement.reference if agreement else None,
        "agreement_expires_at": agreement.expires_at if agreement else None,
    }
    if not (earlier := _row(tx, purpose.name)) or earlier._asdict() != row:
        change = update(purposes).filter_by(**identity) if earlier else insert(purposes)
        journalled.execute(tx, change.values(row))
    facts = purpose.model_dump(mode="json", exclude={"name"})
    tx.record("purpose.declared", purpose=purpose.name, **facts)
    return purpose


def retract(tx: Tx, name: str) -> None:
    if not journalled.execute(tx, delete(purposes).filter_by(tenant_id=tx.tenant, name=name)):
        raise not_found("purpose")
    tx.record("purpose.retracted", purpose=name)


def require_declared(tx: Tx, name: str) -> PurposeRow:
    if purpose := _row(tx, name):
        return purpose
    raise Problem(403, "purpose_undeclared", "The tenant has not declared that purpose.")


def needs_consent(tx: Tx, name: str) -> bool:
    """Raises if no memory may be used for the purpose, whoever consents."""
    purpose = require_declared(tx, name)
    expiry = purpose.agreement_expires_at
    if purpose.training and (not purpose.agreement_reference or (expiry and expiry <= tx.now)):
        raise Problem(403, "agreement_required", "Model training needs the tenant's agreement.")
    return bool(purpose.basis == "consent")


def declared(tx: Tx) -> dict[str, Purpose]:
    rows = fetch_by(tx.db, PurposeRow, tenant_id=tx.tenant)
    return {row.name: _present(row) for row in rows}


def listing(tx: Tx, cursor: Cursor) -> Page[Purpose]:
    query = select(purposes).filter_by(tenant_id=tx.tenant)
    return page_of(tx.db, query, purposes.c.name, cursor, _present)


def _row(tx: Tx, name: str) -> PurposeRow | None:
    asked = {"tenant": tx.tenant, "name": name}
    return tx.cache.fetch(("purpose", name), lambda: _PURPOSE.first(tx.db, asked))


def _present(row: PurposeRow) -> Purpose:
    reference, expiry = row.agreement_reference, row.agreement_expires_at
    agreement = Agreement(reference=reference, expires_at=expiry) if reference else None
    return Purpose(name=row.name, basis=row.basis, training=row.training, agreement=agreement)
