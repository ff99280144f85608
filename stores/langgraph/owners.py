"""Tells whose a namespace or a thread is. No I/O."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from pydantic import model_validator

from stores.layout import Layout
from stores.rows import Fields, as_text
from stores.section import Section, Text

_LABEL = re.compile(r"\*|[^{}*]+|[^{}*]*\{(subject|tenant)}[^{}*]*")

Named = tuple[str | None, str | None]  # a tenant and a subject


@dataclass(slots=True)
class Owners:
    """All who are named as the owner of one namespace or thread."""

    subjects: set[str] = field(default_factory=set)
    tenants: set[str] = field(default_factory=set)
    metadata: dict[str, Any] = field(default_factory=dict)  # of all of a thread's checkpoints
    is_common: bool = False
    is_orphan: bool = False  # a thread that has blobs or writes, but no checkpoint

    @property
    def subject(self) -> str | None:
        return min(self.subjects) if len(self.subjects) == 1 else None

    @property
    def tenant(self) -> str | None:
        return min(self.tenants) if len(self.tenants) == 1 else None

    @property
    def is_unknown(self) -> bool:
        return not (self.subjects or self.is_common)

    def add(self, tenant: str | None, subject: str | None) -> None:
        self.tenants.update(filter(None, [tenant]))
        self.subjects.update(filter(None, [subject]))


class Pattern:
    """The first labels of a namespace, joined by dots as LangGraph stores them."""

    def __init__(self, template: str) -> None:
        labels = template.split(".")
        self.roles = re.findall(r"\{(\w+)}", template)
        if not all(map(_LABEL.fullmatch, labels)) or len({*self.roles}) < len(self.roles):
            raise ValueError(
                f"each label of {template!r} must be a name, * or hold {{subject}} or {{tenant}},"
                " which may each occur once"
            )
        # As among routes, a name that is spelt out goes before a placeholder.
        self.rank = [label not in ("*", "{subject}", "{tenant}") for label in labels]
        parts = (
            "[^.]+" if label == "*" else re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^.]+)", re.escape(label))
            for label in labels
        )
        self._expression = re.compile(r"\.".join(parts) + r"(?:\.|\Z)")

    def match(self, prefix: str) -> dict[str, str] | None:
        found = self._expression.match(prefix)
        return found.groupdict() if found else None


class Namespaces:
    def __init__(self, personal: Sequence[str], shared: Sequence[str]) -> None:
        own, common = list(map(Pattern, personal)), list(map(Pattern, shared))
        if not all("subject" in each.roles for each in own):
            raise ValueError("each of `namespaces` must hold {subject}")
        if any("subject" in each.roles for each in common):
            raise ValueError("none of `shared_namespaces` may hold {subject}")
        self.patterns = own + common
        self.has_tenant = any("tenant" in each.roles for each in self.patterns)
        if self.has_tenant and not all("tenant" in each.roles for each in own):
            raise ValueError("if one namespace holds {tenant}, each of `namespaces` must")

    def owners(self, prefix: str) -> Owners:
        matches = [(p, found) for p in self.patterns if (found := p.match(prefix)) is not None]
        best = max((pattern.rank for pattern, _ in matches), default=None)
        owners = Owners()
        for pattern, found in matches:
            if pattern.rank == best:
                owners.add(found.get("tenant"), found.get("subject"))
        owners.is_common = bool(matches) and not owners.subjects
        return owners


class ThreadOwner(Section):
    """Keys of a checkpoint's metadata, or the layout of a thread's id."""

    subject: Text | None = None
    tenant: Text | None = None
    layout: Text | None = None

    @model_validator(mode="after")
    def _says_it_one_way(self) -> Self:
        if bool(self.subject) == bool(self.layout):
            raise ValueError("give either subject, a key of the metadata, or layout")
        _ = self.prefixes
        return self

    @cached_property
    def prefixes(self) -> Layout | None:
        return Layout(self.layout) if self.layout else None

    @cached_property
    def fields(self) -> Fields:
        """As a mapping of the table of checkpoints would name them."""
        subject, tenant = (key and f"metadata.{key}" for key in (self.subject, self.tenant))
        return Fields(id="thread_id", subject=subject or "thread_id", tenant=tenant)

    @property
    def has_tenant(self) -> bool:
        return bool(self.tenant) or "{tenant}" in (self.layout or "")

    def in_metadata(self, metadata: Mapping[str, Any]) -> Named:
        keys = (self.tenant, self.subject)
        tenant, subject = (as_text(metadata.get(key)) if key else None for key in keys)
        return tenant, subject

    def in_id(self, thread: str) -> Named:
        return self.prefixes.owner(thread) if self.prefixes else (None, None)

    def of_thread(self, thread: str, metadata: Mapping[str, Any]) -> Named:
        said, laid_out = self.in_metadata(metadata), self.in_id(thread)
        return said[0] or laid_out[0], said[1] or laid_out[1]
