"""The part of a revision that is encrypted, bound to its tenant, memory and number."""

from collections.abc import Collection, Iterator
from typing import Any, Literal, Protocol, TypeVar

from pydantic import BaseModel, Field

from control.core.keys.cipher import Context, Key
from control.core.keys.keyring import Keyring
from control.core.revisions.blame import Blame
from control.core.revisions.models import Named

RELEASED = "released"  # the reason of a revision that a reviewer let out of quarantine


class Flag(BaseModel):
    kind: Literal["near_duplicate", "conflict"]
    id: str = Field(description="The earlier memory.")


class Content(BaseModel):
    text: str
    source_id: str
    subject: str | None
    key: str | None
    explicit: bool
    metadata: dict[str, Any]
    reasons: list[str]
    labels: dict[str, float] = {}  # confidence by name
    flags: list[Flag] = []
    shown: dict[str, str] = {}  # by field, what agents get of an identifier with a finding
    disarmed: str | None = None  # what is recalled of an untrusted write that holds an instruction
    blame: Blame | None = None  # for a file, whose path is its `key`

    @property
    def own_text(self) -> str:
        """What its source answers for."""
        return self.blame.own_lines(self.text) if self.blame else self.text

    @property
    def shown_source_id(self) -> str:
        return self.shown.get("source_id", self.source_id)

    @property
    def recalled_text(self) -> str:
        return self.text if self.disarmed is None else self.disarmed


class Keyed(Protocol):
    key_id: int
    joint_key_id: int | None


class Sealed(Named, Keyed, Protocol):
    tenant_id: str
    sealed: bytes


K = TypeVar("K", bound=Keyed)
S = TypeVar("S", bound=Sealed)


def bound_to(tenant: str, memory_id: str, number: int) -> Context:
    return ("revision", tenant, memory_id, number)


def seal(content: Content, key: Key, tenant: str, memory_id: str, number: int) -> bytes:
    return key.seal(content.model_dump_json().encode(), bound_to(tenant, memory_id, number))


def sealing_key_id(revision: Keyed) -> int:
    """Of the key that opens its content and its vectors."""
    return revision.joint_key_id or revision.key_id


def with_keys(rows: Collection[K], keys: Keyring) -> Iterator[tuple[K, Key]]:
    """Fetches their keys together. It leaves out a row whose key an erasure has just destroyed,
    which a reader without the tenant's lock may still see."""
    ids = list(map(sealing_key_id, rows))
    found = keys.by_ids(ids)
    return ((row, found[each]) for row, each in zip(rows, ids, strict=True) if each in found)


def unseal_each(rows: Collection[S], keys: Keyring) -> Iterator[tuple[S, Content]]:
    return ((row, _open(row, key)) for row, key in with_keys(rows, keys))


def unseal(revision: Sealed, keys: Keyring) -> Content:
    return _open(revision, keys.by_id(sealing_key_id(revision)))


def _open(revision: Sealed, key: Key) -> Content:
    context = bound_to(revision.tenant_id, revision.memory_id, revision.number)
    return Content.model_validate_json(key.unseal(revision.sealed, context))
