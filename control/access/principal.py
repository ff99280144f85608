"""Who is calling. Scope comes from here, and nothing in a request can widen it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import get_args

from control.access.watch import Watch
from control.base.errors import Problem, unauthenticated
from control.base.roles import ANY, Role
from control.core.keys.keyring import Keyring
from control.core.transaction import Actor, Tx
from policies.rules import SourceKind

DEFAULT_SOURCE_KINDS = [kind for kind in get_args(SourceKind) if kind != "curated"]
# The names of identities from an issuer or a proxy. No API token may take one.
OUTSIDE_NAME = re.compile(r"(oidc|proxy):[0-9a-f]{32}")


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
    claimed_person: str | None = None  # the canonical hash of an outside identity's one subject
    # Set if the guard may let it in from memory. Each of its transactions then calls this first.
    confirm: Callable[[Tx], None] | None = None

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


class Revoked(Problem):
    """A credential that was once good. The caller learns nothing from that, but the log does."""

    def __init__(self, tenant: str | None, actor: Actor, detail: str | None = None) -> None:
        answer = unauthenticated()
        super().__init__(answer.status, answer.code, detail or answer.detail)
        self.tenant = tenant
        self.actor = actor


def subject_scope(keys: Keyring, subject: str | None) -> str | None:
    """A principal's `subject_hash`."""
    return subject if subject is None or subject == ANY else keys.subject_hash(subject)


def out_of_scope(act: str) -> Problem:
    return Problem(403, "out_of_scope", f"This token may not {act}.")
