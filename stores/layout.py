"""A layout is the prefix under which one person's things lie, such as `{tenant}/{subject}/`.

Its last character is its separator, which cuts a path or a key into parts.
"""

import re
import secrets
from collections.abc import Callable
from typing import ClassVar, Self

from pydantic import model_validator

from stores.contract import Person, StoreError
from stores.settings import StoreSettings, Text

_PLACEHOLDER = re.compile(r"\{(tenant|subject)}")
_HASH_TAG = re.compile(r"\{([^{}]*\0[^{}]*)}")  # braces around a placeholder, as Redis clusters use


class Layout:
    def __init__(self, template: str, *, of_folders: bool = False) -> None:
        names = _PLACEHOLDER.findall(template)
        if "subject" not in names or len(names) != len(set(names)):
            raise ValueError("the layout must hold {subject} once, and {tenant} at most once")
        if re.search("[{}]", _HASH_TAG.sub("", _PLACEHOLDER.sub("\0", template))):
            raise ValueError("the layout may hold no placeholder but {tenant} and {subject}")
        self.separator = "/" if of_folders else template[-1]
        if not template.endswith(self.separator) or re.match(r"[^\W_]|[}\s*]", self.separator):
            ending = "/" if of_folders else "a separator such as / or :"
            raise ValueError(f"the layout must end with {ending}, or u1's prefix would take in u10")
        self._template = template
        self._parts = template[:-1].split(self.separator)
        if of_folders and {"", ".", ".."} & set(self._parts):
            raise ValueError("the layout must lead down from the root, without . or ..")
        self.has_tenant = "tenant" in names
        self._separators = {self.separator}
        if self.has_tenant and self.separator not in (between := _PLACEHOLDER.split(template)[2]):
            marks = {character for character in between if not character.isalnum()}
            if not marks:
                raise ValueError("the layout needs a separator between {tenant} and {subject}")
            self._separators |= marks
        self.start = _PLACEHOLDER.split(template)[0]  # a key without it is another program's
        self._pattern = self._compile(template)
        # What lies under a tenant's own prefix is the tenant's, whether or not it has a subject.
        head = template.partition("{subject}")[0]
        is_marked = "{tenant}" in head and head.endswith(self.separator)
        self._tenants_part = self._compile(head) if is_marked else None

    def _compile(self, template: str) -> re.Pattern[str]:
        # In {subject}-{tenant}/, a name such as u1-corp-acme could be either of two tenants'.
        value = f"[^{re.escape(''.join(self._separators))}]+"
        return re.compile(
            re.sub(
                r"\\\{(tenant|subject)\\}",
                lambda found: f"(?P<{found[1]}>{value})",
                re.escape(template),
            )
        )

    @property
    def depth(self) -> int:
        return len(self._parts)

    def place(self, tenant: str, subject: str) -> list[str]:
        """The names that lead to a person's folder. Raises if they could lead anywhere else."""
        values = {"subject": subject, "tenant": tenant if self.has_tenant else ""}
        for role, value in values.items():
            if self._separators & set(value):
                raise ValueError(f"the {role} holds a separator of the layout")
        parts = [_PLACEHOLDER.sub(lambda found: values[found[1]], part) for part in self._parts]
        if {".", ".."} & set(parts):
            raise ValueError("the tenant or the subject would lead out of its folder")
        return parts

    def prefixes(self, person: Person) -> tuple[list[str], list[str]]:
        """The person's prefixes that are safe to touch, and what is wrong with the others."""
        prefixes, doubts = list[str](), set[str]()
        for subject in dict.fromkeys(person.subjects):
            try:
                prefixes.append(self.separator.join([*self.place(person.tenant, subject), ""]))
            except ValueError as unsafe:
                doubts.add(f"{unsafe}, so nothing was touched under that name")
        return prefixes, sorted(doubts)

    def unused_prefixes(self, tenants: list[str]) -> list[str]:
        """Where a preflight can try a delete: nobody's prefix, in each of the first tenants."""
        nobody = (secrets.token_hex(16),)
        return [
            each for tenant in tenants[:20] for each in self.prefixes(Person(tenant, nobody))[0]
        ]

    def owner(self, key: str) -> tuple[str | None, str | None]:
        """The tenant and the subject under whose prefix a key or a path lies."""
        found = self._pattern.match(key) or (self._tenants_part and self._tenants_part.match(key))
        names = found.groupdict() if found else {}
        return names.get("tenant"), names.get("subject")

    def of_tenant(
        self, tenant: str, *, for_snapshots: bool = False
    ) -> tuple[str, Callable[[str], bool]]:
        """The prefix that all of a tenant's keys have, and a test of whether a key is one.

        Without {tenant}, a key that has no subject may be another program's. It is then never
        deleted with the tenant, but a snapshot takes it.
        """
        try:
            self.place(tenant, "anyone")
        except ValueError as unsafe:
            raise StoreError(f"{unsafe}, so nothing was touched") from None
        start = self._template.partition("{subject}")[0]
        prefix = start.replace("{tenant}", tenant)
        takes_all = for_snapshots and not self.has_tenant and start[-1:] in ("", self.separator)

        def is_its(key: str) -> bool:
            owner, subject = self.owner(key)
            if owner or subject:
                return owner in (tenant, None)
            return takes_all and key.startswith(prefix)

        return prefix, is_its


class LayoutSettings(StoreSettings):
    of_folders: ClassVar[bool] = False

    layout: Text

    @property
    def parsed_layout(self) -> Layout:
        return Layout(self.layout, of_folders=self.of_folders)

    @model_validator(mode="after")
    def _layout_is_safe(self) -> Self:
        if not self.parsed_layout.has_tenant:
            self._require_one_tenant("{tenant} in its layout")
        separator, listed = self.parsed_layout.separator, set(self.tenants)
        for tenant in self.tenants:
            # The subject eu of the tenant acme would have all the keys of the tenant acme:eu.
            if separator in tenant and (outer := tenant.split(separator)[0]) in listed:
                raise ValueError(f"the layout cannot tell {tenant} from a subject of {outer}")
        return self
