"""What the policy is asked, and what it must answer. A question holds labels and no text, so equal
questions share an answer and OPA's decision log is not one more copy to erase."""

from abc import ABC, abstractmethod
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, StrictBool

_SEVERITY = ["allow", "quarantine", "deny"]


class PolicyError(Exception):
    """The policy gave no usable answer."""


class _Labels(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Parent(_Labels):
    trust: str
    purpose: str


class Found(_Labels):
    kind: str
    type: str


class WriteRules(_Labels):
    """The part of a tenant's rule data that bears on one write."""

    tolerated_instructions: tuple[str, ...] = ()
    on_instruction: str = "quarantine"
    distrusted_sources: tuple[str, ...] = ()
    denied_sources: tuple[str, ...] = ()
    denied_categories: tuple[str, ...] = ()


class Provenance(_Labels):
    purpose: str
    source_kind: str
    permitted_source_kinds: frozenset[str]
    parents: frozenset[Parent]
    findings: frozenset[Found] = frozenset()
    rules: WriteRules = WriteRules()
    # The rest is for custom Rego.
    tenant: str | None = None
    bank: str | None = None
    writer: str | None = None
    category: str | None = None
    memory_type: str | None = None
    explicit: bool = False
    personal: bool = False


class Decision(_Labels):
    action: Literal["allow", "quarantine", "deny"]
    trust: Literal["trusted", "untrusted"]
    reasons: tuple[str, ...]

    def and_also(self, other: Self) -> "Decision":
        """The stricter of two. What either distrusts is never allowed."""
        action = max(self.action, other.action, key=_SEVERITY.index)
        trusted = action == "allow" and self.trust == other.trust == "trusted"
        return Decision(
            action="quarantine" if action == "allow" and not trusted else action,
            trust="trusted" if trusted else "untrusted",
            reasons=tuple(sorted({*self.reasons, *other.reasons})),
        )


class Ground(_Labels):
    """A memory that is cited for a tool call."""

    available: bool
    trust: str | None = None
    source_kind: str | None = None


class ToolRules(_Labels):
    permitted: bool = True
    identities: tuple[str, ...] | None = None
    source_kinds: tuple[str, ...] | None = None


class ToolCall(_Labels):
    tool: str
    identity: str
    memories: frozenset[Ground]
    rules: ToolRules = ToolRules()
    tenant: str | None = None
    purpose: str | None = None


class Permission(_Labels):
    allowed: StrictBool
    reasons: tuple[str, ...]

    def and_also(self, other: Self) -> "Permission":
        reasons = tuple(sorted({*self.reasons, *other.reasons}))
        return Permission(allowed=self.allowed and other.allowed, reasons=reasons)


Answer = TypeVar("Answer", Decision, Permission)


class Evaluator(ABC):
    revision: str

    def decide(self, write: Provenance) -> Decision:
        return self._ask("gate", write, Decision)

    def permit(self, call: ToolCall) -> Permission:
        return self._ask("actions", call, Permission)

    def _ask(self, package: str, question: _Labels, answer: type[Answer]) -> Answer:
        try:
            return answer.model_validate(self._evaluate(package, question.model_dump(mode="json")))
        except Exception as error:
            raise PolicyError("the policy gave no usable decision") from error

    @abstractmethod
    def _evaluate(self, package: str, question: dict[str, Any]) -> object:
        """The value of the package's rule `decision`."""
