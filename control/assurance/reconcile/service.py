import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field

from control.base.errors import Problem
from control.base.inputs import Input, Label, Name
from control.core.transaction import Tx
from control.memory.retention import changing, pruning, schedule
from control.memory.retention.rules import Retention
from control.rules.policy import versions
from control.rules.purposes import service as purposes
from control.rules.purposes.service import Declaration
from policies.rules import TenantRules


class Desired(Input):
    """A section that is given is the whole truth. One that is left out stays as it is."""

    purposes: dict[Name, Declaration] | None = Field(None, max_length=1000)
    retention: Retention | None = None
    gate: TenantRules | None = Field(None, strict=False)
    dry_run: bool = False
    plan: Label | None = Field(None, description="From a dry run. Refuses any other changes.")


class Change(BaseModel):
    path: str
    before: Any = Field(description="Null if it is added.")
    after: Any = Field(description="Null if it is removed.")


class Reconciled(BaseModel):
    dry_run: bool
    plan: str
    changes: list[Change]
    ending: int = Field(description="Revisions that the new retention rules end at once.")
    recalls_ending: int = Field(
        description="In a dry run, the logged recalls that are older than the new `recall_days`."
    )


def reconcile(tx: Tx, desired: Desired) -> Reconciled:
    """New retention rules are only begun here."""
    declared, retention = purposes.declared(tx), schedule.current(tx)
    gate = versions.latest(tx).rules
    wanted = declared
    if desired.purposes is not None:
        wanted = {name: purposes.resolve(tx, name, each) for name, each in desired.purposes.items()}
    new_retention, new_gate = desired.retention or retention, desired.gate or gate

    before, after = _document(declared, retention, gate), _document(wanted, new_retention, new_gate)
    changes = list(_differences("", before, after))
    listed = json.dumps([change.model_dump() for change in changes], sort_keys=True)
    plan = tx.keys.index_key.digest("plan", listed.encode()).hex()[:32]
    if desired.plan not in (None, plan):
        raise Problem(409, "plan_changed", "The tenant's settings have changed since that plan.")

    ending = old = 0
    if new_retention != retention and desired.dry_run:
        ending, old = schedule.would_end(tx, new_retention), pruning.older_than(tx, new_retention)
    elif new_retention != retention:
        changing.begin(tx, new_retention)
    if not desired.dry_run:
        for name in sorted(declared.keys() - wanted.keys()):
            purposes.retract(tx, name)
        for name in sorted(name for name in wanted if wanted[name] != declared.get(name)):
            purposes.declare(tx, wanted[name])
        versions.save(tx, new_gate)
    return Reconciled(
        dry_run=desired.dry_run, plan=plan, changes=changes, ending=ending, recalls_ending=old
    )


def _document(
    declared: dict[str, purposes.Purpose], retention: Retention, gate: TenantRules
) -> dict[str, Any]:
    def plain(model: BaseModel) -> dict[str, Any]:
        return model.model_dump(mode="json", exclude={"name"}, exclude_none=True)

    rules = [rule.model_dump(exclude_defaults=True) for rule in retention.rules]
    return {
        "purposes": {name: plain(purpose) for name, purpose in declared.items()},
        "retention": {**plain(retention), "rules": rules},
        "gate": plain(gate),
    }


def _differences(path: str, before: Any, after: Any) -> Iterator[Change]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences(
                f"{path}.{key}" if path else key, before.get(key), after.get(key)
            )
    elif isinstance(before, list) and isinstance(after, list):
        gone, new = _only_in(before, after), _only_in(after, before)
        yield from (Change(path=path, before=each, after=None) for each in gone)
        yield from (Change(path=path, before=None, after=each) for each in new)
    elif before != after:
        yield Change(path=path, before=before, after=after)


def _only_in(these: list[Any], those: list[Any]) -> list[Any]:
    return [each for each in these if each not in those]
