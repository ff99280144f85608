"""Tries a draft policy on the writes that the ledger holds. Nothing changes."""

from collections import defaultdict
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import select

from control.base.paging import Cursor, Page, page_of
from control.core.engines import Engines
from control.core.revisions import content
from control.core.revisions.content import RELEASED
from control.core.revisions.models import RevisionRow, lineage, revisions
from control.core.transaction import Tx
from control.rules.fences import fences
from control.rules.policy.rulings import Policy
from policies.gate import Parent, Provenance
from policies.rules import TenantRules

_LABELS = ("purpose", "source_kind", "bank", "writer", "category", "memory_type", "personal")


class Divergence(BaseModel):
    id: str
    revision: int
    was: Literal["allow", "quarantine"]
    would_be: Literal["allow", "quarantine", "deny"]
    reasons: list[str]
    would_remove: list[str] = Field(description="Types of secret or personal data.")


class PolicyReplay(BaseModel):
    examined: int
    items: list[Divergence] = Field(description="The writes that would fare differently.")
    next: str | None = Field(description="Pass as `after` to examine the next writes.")


def replay(tx: Tx, engines: Engines, draft: TenantRules, cursor: Cursor) -> PolicyReplay:
    policy = Policy(engines, 0, draft.model_copy(update={"mode": "enforce"}).model_dump_json())
    query = select(revisions).filter_by(tenant_id=tx.tenant, emptied=False)
    query = query.where(~fences.surround(revisions.c.key_id))
    page: Page[RevisionRow] = page_of(tx.db, query, revisions.c.id, cursor, lambda row: row)
    parents = _parents_of(tx, page.items)
    tried = (
        _try(policy, row, body, parents[row.id])
        for row, body in content.unseal_each(page.items, tx.keys)
    )
    return PolicyReplay(examined=len(page.items), items=list(filter(None, tried)), next=page.next)


def _parents_of(tx: Tx, rows: list[RevisionRow]) -> dict[int, set[Parent]]:
    query = select(lineage.c.revision_id, revisions.c.trust, revisions.c.purpose).where(
        revisions.c.id == lineage.c.parent_id, lineage.c.revision_id.in_(row.id for row in rows)
    )
    parents = defaultdict(set)
    for child, trust, purpose in tx.db.execute(query):
        parents[child].add(Parent(trust=trust, purpose=purpose))
    return parents


def _try(
    policy: Policy, row: RevisionRow, body: content.Content, parents: set[Parent]
) -> Divergence | None:
    if RELEASED in body.reasons:  # a reviewer decided, and not the policy
        return None
    screened = policy.screen.inspect(
        body.text,
        source_kind=row.source_kind,
        explicit=body.explicit,
        metadata=body.metadata,
        labels=list(body.labels),
    )
    origin = Provenance(
        **{name: getattr(row, name) for name in _LABELS},
        tenant=row.tenant_id,
        explicit=body.explicit,
        permitted_source_kinds=frozenset([row.source_kind]),
        parents=frozenset(parents),
    )
    decision = policy.rule_on(origin, screened).enforced
    findings = (*screened.findings, *screened.other_findings)
    divergence = Divergence(
        id=row.memory_id,
        revision=row.number,
        was="allow" if row.state == "active" else "quarantine",
        would_be=decision.action,
        reasons=list(decision.reasons),
        would_remove=sorted({each.type for each in findings if each.kind != "instruction"}),
    )
    return divergence if divergence.was != divergence.would_be or divergence.would_remove else None
