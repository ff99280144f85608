"""Puts a write or a tool call to a tenant's policy.

The shipped rules of origin are always asked too, and the stricter answer wins. So neither custom
Rego nor observe-only mode can make a write more trusted than its source and parents are.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Self, TypeVar

from control.access.caller import Caller
from control.base.errors import Problem
from control.base.parts import PART_COST
from control.core.engines import Engines
from control.core.transaction import Tx
from control.core.warden import USUAL_COST
from control.rules.policy import versions
from control.rules.policy.asking import Answers, Unanswered
from policies.gate import (
    Decision,
    Found,
    Permission,
    PolicyError,
    Provenance,
    ToolCall,
    ToolRules,
    WriteRules,
)
from policies.screening import Screened
from policies.wasm import shipped_policy

Item = TypeVar("Item")
Result = TypeVar("Result")
Work = Callable[[Tx, "Policy"], Result]


@dataclass(frozen=True)
class Ruling:
    enforced: Decision
    observed: Decision | None  # what the policy would enforce, in observe-only mode


class Policy:
    """For one transaction, within which equal questions share an answer."""

    def __init__(
        self, engines: Engines, version: int, document: str, answers: Answers | None = None
    ) -> None:
        self.version = version
        self.rules, self.screen = engines.for_rules(document)
        if self.rules.pii.names and not engines.finds_names:
            raise _unavailable("The tenant's policy removes names, and no spaCy model is set.")
        self._evaluator, self._answers = engines.evaluator, answers or Answers(engines)
        self._rulings: dict[tuple[Provenance, frozenset[Found]], Ruling] = {}

    @classmethod
    def in_force(cls, tx: Tx, engines: Engines) -> Self:
        return cls(engines, *versions.latest_document(tx))

    @classmethod
    def expected(cls, caller: Caller) -> Self:
        """For slow work ahead of a transaction, which must compare the version."""
        engines = caller.warden.engines
        if guess := caller.warden.caches.guess(caller.tenant, versions.DOCUMENT):
            return cls(engines, *guess)
        with caller.read() as tx:
            return cls.in_force(tx, engines)

    @property
    def revision(self) -> str:
        evaluators = dict.fromkeys([shipped_policy().revision, self._evaluator.revision])
        return "+".join(evaluators) + (f".{self.version}" if self.version else "")

    def foresee(self, items: Iterable[Item], judge: Callable[[Item], object]) -> None:
        """Before many writes, so that their transaction starts over once, and not for each."""
        if self._answers.are_remote:
            for item in items:
                with suppress(Unanswered, Problem):
                    judge(item)
            self._answers.require_all()

    def rule_on(self, origin: Provenance, screened: Screened) -> Ruling:
        findings = (*screened.findings, *screened.other_findings)
        question = origin, frozenset(Found(kind=each.kind, type=each.type) for each in findings)
        if (ruling := self._rulings.get(question)) is None:
            ruling = self._rulings[question] = self._rule_on(*question)
        return ruling

    def _rule_on(self, origin: Provenance, findings: frozenset[Found]) -> Ruling:
        content = {"findings": findings, "rules": self._write_rules(origin.source_kind)}
        with _failing_closed():
            by_origin = shipped_policy().decide(origin)
            in_full = self._answers.to(self._evaluator.decide, origin.model_copy(update=content))
        in_full = in_full.and_also(by_origin)
        return Ruling(by_origin, in_full) if self.rules.mode == "observe" else Ruling(in_full, None)

    def permit(self, call: ToolCall) -> tuple[Permission, Permission | None]:
        """What is enforced, and what is only observed."""
        if tool := {n.lower(): t for n, t in self.rules.tools.items()}.get(call.tool.lower()):
            rules = ToolRules(identities=tool.identities, source_kinds=tool.source_kinds)
        else:
            rules = ToolRules(permitted=self.rules.unlisted_tools == "allow")
        with _failing_closed():
            by_origin = shipped_policy().permit(call)
            asked = call.model_copy(update={"rules": rules})
            in_full = self._answers.to(self._evaluator.permit, asked)
        in_full = in_full.and_also(by_origin)
        return (by_origin, in_full) if self.rules.mode == "observe" else (in_full, None)

    def _write_rules(self, source_kind: str) -> WriteRules:
        rules = self.rules
        return WriteRules(
            tolerated_instructions=getattr(rules.instructions.tolerated, source_kind, ()),
            on_instruction=rules.instructions.action,
            distrusted_sources=rules.sources.distrusted,
            denied_sources=rules.sources.denied,
            denied_categories=tuple(each.strip().lower() for each in rules.denied_categories),
        )


def writing(caller: Caller, work: Work[Result]) -> Result:
    """Runs a write transaction that asks the policy. It must ask before it does anything that a
    rollback would not undo, since with OPA it is run again."""

    def write(judged: Callable[[Tx], Result]) -> Result:
        with caller.write() as tx:
            return judged(tx)

    return _answering(Answers(caller.warden.engines, can_start_over=True), write, work)


def committing(
    caller: Caller,
    work: Work[Result],
    cost: int = USUAL_COST,
    rehearsal: Work[object] | None = None,
) -> Result:
    """The same for routine work. A question that is new to OPA would undo the whole group, so
    they are found by a `rehearsal` that changes nothing. Without one, the work commits alone."""
    answers = Answers(caller.warden.engines, can_start_over=True)

    def read(judged: Callable[[Tx], object]) -> None:
        with caller.read() as tx:
            judged(tx)

    if answers.are_remote and rehearsal:
        _answering(answers, read, rehearsal)
    elif answers.are_remote:
        cost = PART_COST
    return _answering(answers, lambda judged: caller.commit(judged, cost), work)


def _answering(
    answers: Answers, run: Callable[[Callable[[Tx], Result]], Result], work: Work[Result]
) -> Result:
    def judged(tx: Tx) -> Result:
        version, document = versions.latest_document(tx)
        return work(tx, Policy(answers.engines, version, document, answers))

    while True:
        with suppress(Unanswered):
            return run(judged)
        with _failing_closed():
            answers.fetch()


def require_answering(engines: Engines) -> str:
    """Puts a trial write to the evaluator. Returns the revision of the shipped policy."""
    trial = Provenance(
        purpose="readiness",
        source_kind="user",
        permitted_source_kinds=frozenset(),
        parents=frozenset(),
    )
    with _failing_closed():
        Answers(engines).to(engines.evaluator.decide, trial)
    return Policy(engines, 0, "{}").revision


@contextmanager
def _failing_closed() -> Iterator[None]:
    try:
        yield
    except PolicyError:
        raise _unavailable("The policy gave no decision.") from None


def _unavailable(detail: str) -> Problem:
    return Problem(503, "policy_unavailable", detail)
