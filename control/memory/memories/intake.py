"""Runs a request's writes. Detectors and the embedder are slow, so they run outside the tenant's
write lock."""

import json
from collections.abc import Sequence

from pydantic import ValidationError

from control.access.caller import Caller
from control.base.errors import Problem, describe, invalid
from control.base.parts import in_parts
from control.core.transaction import Tx
from control.memory.indexes import dense
from control.memory.memories.drafts import Draft, Submission
from control.memory.memories.retries import Attempts, Retry
from control.memory.memories.writing import Writer
from control.memory.schemas.memories import Write, Written
from control.rules.policy import rulings
from control.rules.policy.rulings import Policy

Part = dict[int, Submission]


def validated(item: object) -> Submission | Problem:
    try:
        return Submission(Write.model_validate(item))
    except ValidationError as error:
        return invalid(describe(error.errors()))


def take_one(caller: Caller, submission: Submission, retry: Retry | None) -> Written:
    [result] = take(caller, [submission], retry)
    if isinstance(result, Problem):
        raise result
    return result


def take(
    caller: Caller, items: Sequence[Submission | Problem], retry: Retry | None
) -> list[Written | Problem]:
    results: dict[int, Written | Problem] = {}
    valid = ((at, each) for at, each in enumerate(items) if isinstance(each, Submission))
    for part in in_parts(valid, lambda item: _cost(item[1].write)):
        results |= _take_part(caller, dict(part), retry)
    return [each if isinstance(each, Problem) else results[at] for at, each in enumerate(items)]


def _take_part(caller: Caller, part: Part, retry: Retry | None) -> dict[int, Written | Problem]:
    agent, expected = caller.principal, Policy.expected(caller)
    early = _drafts(expected, part)

    def begin(tx: Tx, policy: Policy) -> tuple[Writer, dict[int, Draft]]:
        drafts = early if policy.version == expected.version else _drafts(policy, part)
        attempts = Attempts(tx, agent, retry) if retry else None
        writer = Writer(tx, policy, agent, attempts, ((part[at], drafts[at]) for at in part))
        policy.foresee(part, lambda at: writer.rehearse(at, part[at], drafts[at]))
        return writer, drafts

    def store(tx: Tx, policy: Policy) -> tuple[dict[int, Written | Problem], list[int]]:
        writer, drafts = begin(tx, policy)
        results = {at: writer.write(at, each, drafts[at]) for at, each in part.items()}
        writer.finish()
        return results, writer.appended

    cost = sum(_cost(each.write) for each in part.values())
    results, appended = rulings.committing(caller, store, cost, rehearsal=begin)
    dense.embed(caller.warden, caller.tenant, appended)
    return results


def _drafts(policy: Policy, part: Part) -> dict[int, Draft]:
    return {at: Draft.of(policy, each) for at, each in part.items()}


def _cost(write: Write) -> int:
    """Every few characters make a term, as does a label. A parent is read, bound and counted.
    A switch on a prefix has each beginning of the source's id hashed."""
    stored = len(json.dumps(write.metadata)) if write.metadata else 0
    linked = 2 * len(write.labels or ()) + 6 * len(write.parents or ())
    return 30 + len(write.text) // 4 + len(write.source.id) // 10 + stored // 100 + linked
