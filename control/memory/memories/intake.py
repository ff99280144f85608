"""Runs a request's writes. Detectors and the embedder are slow, so they run outside the tenant's
write lock."""

import time
from collections.abc import Iterator, Sequence

from pydantic import ValidationError

from control.access.caller import Caller
from control.base.errors import Problem, describe, invalid
from control.memory.indexes import dense
from control.memory.memories import gate
from control.memory.memories.retries import Attempts, Retry
from control.memory.memories.writing import Submission, Writer
from control.memory.schemas.memories import Write, Written
from control.rules.policy.rulings import Policy
from policies.screening import Screened

# A transaction holds up other writers, so a large request commits in parts and lets them in.
PART_CHARACTERS = 250_000
PART_WRITES = 1000
PARENT_CHARACTERS = 25  # what binding one parent costs, in characters of text
PAUSE_SECONDS = 0.1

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
    for part in _parts(items):
        if results:
            time.sleep(PAUSE_SECONDS)
        results |= _take_part(caller, part, retry)
    return [each if isinstance(each, Problem) else results[at] for at, each in enumerate(items)]


def _take_part(caller: Caller, part: Part, retry: Retry | None) -> dict[int, Written | Problem]:
    agent, engines = caller.principal, caller.warden.engines
    with caller.read() as tx:
        expected = Policy.in_force(tx, engines)
    screened = _screen(expected, part)
    with caller.write() as tx:
        policy = Policy.in_force(tx, engines)
        if policy.version != expected.version:
            screened = _screen(policy, part)
        writer = Writer(tx, policy, agent, Attempts(tx, agent, retry) if retry else None)
        results = {at: writer.write(at, each, screened[at]) for at, each in part.items()}
        writer.finish()
    dense.embed(caller.warden, caller.tenant, writer.appended)
    return results


def _screen(policy: Policy, part: Part) -> dict[int, Screened]:
    return {at: gate.screen(policy, each.write) for at, each in part.items()}


def _parts(items: Sequence[Submission | Problem]) -> Iterator[Part]:
    part: Part = {}
    size = 0
    for at, each in enumerate(items):
        if isinstance(each, Submission):
            part[at] = each
            size += len(each.write.text) + PARENT_CHARACTERS * len(each.write.parents or ())
        if part and (size >= PART_CHARACTERS or len(part) == PART_WRITES or at == len(items) - 1):
            yield part
            part, size = {}, 0
