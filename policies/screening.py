"""Runs the detectors over a write, as a tenant's rules ask, and removes what must not be kept."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

from policies.findings import Finding
from policies.instructions.classifier import Classifier
from policies.instructions.detector import InstructionDetector
from policies.patterns import Budget, TooCostlyError, compiled
from policies.pii.detector import CONTACT_TYPES, PiiDetector
from policies.redaction import redact, redact_json
from policies.redaction.reading import find_as_read
from policies.rules import TenantRules
from policies.secrets import find_secrets

_STRIPPED = "INSTRUCTION_REMOVED"
_NOT_SEARCHED = "NOT SEARCHED"  # no type of a tenant's has a space
# One takes megabytes, so tenants with the same rules share it.
_detector: Callable[..., InstructionDetector] = lru_cache(maxsize=64)(InstructionDetector)


@dataclass(frozen=True)
class Screened:
    text: str
    findings: list[Finding]
    disarmed: str | None  # the text without its instructions; None if nothing holds one
    metadata: dict[str, Any]
    labels: list[str]
    other_findings: list[Finding]  # in metadata and labels; their offsets mean nothing
    identifiers: dict[str, str]  # those that must not be shown as they are, as they may be shown
    is_searched: bool  # if not, the patterns ran out of time, and that text is withheld whole


class Screen:
    def __init__(self, rules: TenantRules, pii: PiiDetector, classifier: Classifier | None) -> None:
        self._rules = rules.pii
        self._allowed = {value.casefold() for value in rules.pii.allow}
        self._pii = pii
        self._instructions = _detector(tuple(rules.instructions.in_use()), classifier)

    def inspect(
        self,
        text: str,
        *,
        source_kind: str,
        explicit: bool = False,
        metadata: dict[str, Any] | None = None,
        labels: list[str] | None = None,
        identifiers: Mapping[str, str | None] = {},
    ) -> Screened:
        keep_contacts = source_kind == "curated" or (source_kind == "user" and explicit)
        built_in = partial(self._built_in, keep_contacts=keep_contacts)
        sensitive, orders = built_in(text) + self._own(text), self._instructions.find(text)
        rest: Any = [metadata or {}, labels or []]
        other_orders, other_sensitive = list[Finding](), list[Finding]()
        if metadata or labels:
            other_orders = [
                each for s in set(_strings(rest)) for each in self._instructions.find(s)
            ]
            rest, other_sensitive = redact_json(rest, built_in, self._own)
        foreign = source_kind not in {"user", "curated", "agent"}
        shown = {name: self._shown(each, foreign) for name, each in identifiers.items() if each}
        return Screened(
            text=redact(text, sensitive),
            findings=sorted(sensitive + orders),
            disarmed=redact(text, sensitive + _stripping(orders))
            if orders or other_orders
            else None,
            metadata=rest[0],
            labels=rest[1],
            other_findings=other_sensitive + other_orders,
            identifiers={name: each for name, each in shown.items() if each != identifiers[name]},
            is_searched=all(each.type != _NOT_SEARCHED for each in sensitive + other_sensitive),
        )

    def instructions_in(self, text: str) -> list[Finding]:
        return sorted(self._instructions.find(text))

    def redact(self, text: str) -> str:
        """For what is sent to a model but not stored, such as a query."""
        return redact(text, self._built_in(text, keep_contacts=False) + self._own(text))

    def _shown(self, identifier: str, foreign: bool) -> str:
        """A source's id is kept whole for a kill switch, yet it may be a URL with a password."""
        orders = self._instructions.find(identifier) if foreign else []
        return redact(identifier, find_secrets(identifier) + _stripping(orders))

    def _built_in(self, text: str, keep_contacts: bool) -> list[Finding]:
        personal = [
            each
            for each in self._pii.find(text, names=self._rules.names)
            if not (keep_contacts and each.type in CONTACT_TYPES)
            and not self._is_allowed(text[each.start : each.end])
        ]
        return find_secrets(text) + personal

    def _own(self, text: str) -> list[Finding]:
        """The tenant's patterns see the text as sent, and as it reads without escapes."""
        if not self._rules.patterns:
            return []
        matches = cache(partial(self._matches, Budget()))
        try:
            return sorted({*matches(text), *find_as_read(text, matches)})
        except TooCostlyError:
            return [Finding(0, len(text), "pii", _NOT_SEARCHED)]

    def _matches(self, budget: Budget, text: str) -> list[Finding]:
        return [
            Finding(start, end, "pii", each.type)
            for each in self._rules.patterns
            for start, end in budget.spans(each.pattern, text)
            if end > start
        ]

    def _is_allowed(self, value: str) -> bool:
        return value.casefold() in self._allowed or any(
            compiled(pattern).fullmatch(value) for pattern in self._rules.allow_patterns
        )


def _stripping(orders: list[Finding]) -> list[Finding]:
    return [replace(each, type=_STRIPPED) for each in orders]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(inner)
