"""Tells whose a namespace or a thread is. No I/O."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import model_validator

from stores.layout import Layout
from stores.rows import as_text
from stores.settings import Section, Text

_LABEL = re.compile(r"\*|[^{}*]+|[^{}*]*\{(subject|tenant)}[^{}*]*")


@dataclass(slots=True)
class Owners:
    """All who are named as the owner of one namespace or thread."""

    subjects: set[str] = field(default_factory=set)
    tenants: set[str] = field(default_factory=set)
    clues: dict[str, Any] = field(default_factory=dict)  # what else could name an owner
    is_common: bool = False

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
        self._labels = template.split(".")
        self.roles = re.findall(r"\{(\w+)}", template)
        if not all(map(_LABEL.fullmatch, self._labels)) or len({*self.roles}) < len(self.roles):
            raise ValueError(
                f"each label of {template!r} must be a name, * or hold {{subject}} or {{tenant}},"
                " which may each occur once"
            )
        # As among routes, a name that is spelt out goes before a placeholder.
        self.rank = [label not in ("*", "{subject}", "{tenant}") for label in self._labels]
        parts = (
            "[^.]+" if label == "*" else re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^.]+)", re.escape(label))
            for label in self._labels
        )
        self._expression = re.compile(r"\.".join(parts) + r"(?:\.|\Z)")

    def match(self, prefix: str) -> dict[str, str] | None:
        found = self._expression.match(prefix)
        return found.groupdict() if found else None

    def unread(self, prefix: str) -> list[str]:
        """The labels that it passes over."""
        labels = prefix.split(".")
        skipped = [label for label, own in zip(labels, self._labels, strict=False) if own == "*"]
        return skipped + labels[len(self._labels) :]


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
                owners.clues["labels"] = pattern.unread(prefix)
        owners.is_common = bool(matches) and not owners.subjects
        return owners


class ThreadOwner(Section):
    """Keys of a checkpoint's metadata, or the way in which a thread's id begins."""

    subject: Text | None = None
    tenant: Text | None = None
    layout: Text | None = None

    @model_validator(mode="after")
    def _says_it_one_way(self) -> Self:
        if bool(self.subject) == bool(self.layout):
            raise ValueError("give either subject, a key of the metadata, or layout")
        _ = self.prefixes
        return self

    @property
    def prefixes(self) -> Layout | None:
        return Layout(self.layout) if self.layout and self.layout != "{subject}" else None

    @property
    def has_tenant(self) -> bool:
        return bool(self.tenant) or "{tenant}" in (self.layout or "")

    def in_metadata(self, metadata: Mapping[str, Any]) -> tuple[str | None, str | None]:
        keys = (self.tenant, self.subject)
        tenant, subject = (as_text(metadata.get(key)) if key else None for key in keys)
        return tenant, subject


def names(text: str, subject: str) -> bool:
    """Whether it stands there as a word: in user_alice, but not in alice2."""
    return bool(re.search(rf"(?<![^\W_]){re.escape(subject)}(?![^\W_])", text))
