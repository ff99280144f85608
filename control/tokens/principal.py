"""Who is calling. Scope comes from here, and nothing in a request can widen it."""

from dataclasses import dataclass
from typing import Literal

from control.alerts.watch import Watch
from control.errors import Problem
from control.keys.keyring import Keyring
from control.transaction import Actor

Role = Literal["admin", "privacy", "responder", "auditor", "agent"]
SourceKind = Literal["user", "curated", "email", "web", "tool", "agent"]
ANY = "*"


@dataclass(frozen=True)
class Principal:
    actor: Actor
    role: Role
    tenant: str | None  # None for the installation's admin
    watch: Watch  # counts what the caller does, for alerts
    banks: frozenset[str] = frozenset()
    purposes: frozenset[str] = frozenset()
    source_kinds: frozenset[str] = frozenset()
    subject_hash: str | None = None

    @property
    def id(self) -> str:
        """Unique to the identity, where two API tokens may share a name."""
        return self.actor.token_id or self.actor.name

    @property
    def any_subject(self) -> bool:
        return self.subject_hash == ANY

    def may_use_bank(self, bank: str) -> bool:
        return ANY in self.banks or bank in self.banks

    def require_scope(self, keys: Keyring, bank: str, subject: str | None, purpose: str) -> None:
        if not self.may_use_bank(bank):
            raise out_of_scope("use that bank")
        if purpose not in self.purposes:
            raise out_of_scope("use that purpose")
        if subject is not None and self.subject_hash not in (ANY, keys.subject_hash(subject)):
            raise out_of_scope("act for that subject")


def out_of_scope(act: str) -> Problem:
    return Problem(403, "out_of_scope", f"This token may not {act}.")
