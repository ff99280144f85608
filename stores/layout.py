"""A layout says where one person's things lie.

If it ends in a separator, as `{tenant}/{subject}/` does, it is a prefix. Otherwise it is a whole
key or name, such as `{subject}.md`.
"""

import re
import secrets
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from stores.pages import Entry
from stores.records import Person, StoreError

_PLACEHOLDER = re.compile(r"\{(tenant|subject)}")
_HASH_TAG = re.compile(r"\{([^{}]*\0[^{}]*)}")  # braces around a placeholder, as Redis clusters use


class Layout:
    def __init__(self, template: str, *, of_folders: bool = False) -> None:
        names = _PLACEHOLDER.findall(template)
        if "subject" not in names or len(names) != len(set(names)):
            raise ValueError("the layout must hold {subject} once, and {tenant} at most once")
        if re.search("[{}]", _HASH_TAG.sub("", _PLACEHOLDER.sub("\0", template))):
            raise ValueError("the layout may hold no placeholder but {tenant} and {subject}")
        if re.match(r"[\s*]", template[-1]):
            raise ValueError("the layout is no pattern, and cannot end with a space or *")
        self.is_whole = bool(re.match(r"[^\W_]|}", template[-1]))
        if of_folders and not (self.is_whole or template.endswith("/")):
            raise ValueError("the layout must end with /, or be a file's whole name")
        self.template = template
        if self.is_whole:  # only a path has parts that a subject could stray into
            self.separator = "/" if of_folders or "/" in template else "\0"
            self._parts = template.split(self.separator)
        else:
            self.separator = template[-1]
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
        self._pattern = re.compile(self._expression(template) + r"\Z" * self.is_whole)
        # What lies under a tenant's own prefix is the tenant's, whether or not it has a subject.
        head = template.partition("{subject}")[0]
        is_marked = "{tenant}" in head and head.endswith(self.separator)
        self._head = re.compile(self._expression(head))
        self._tenants_part = self._head if is_marked else None

    def _expression(self, template: str) -> str:
        # In {subject}-{tenant}/, a name such as u1-corp-acme could be either of two tenants'.
        value = f"[^{re.escape(''.join(self._separators))}]+"
        return re.sub(
            r"\\\{(tenant|subject)\\}",
            lambda found: f"(?P<{found[1]}>{value})",
            re.escape(template),
        )

    def place(self, tenant: str, subject: str) -> list[str]:
        """The names that lead to a person's things. Raises if they could lead anywhere else."""
        values = {"subject": subject, "tenant": tenant if self.has_tenant else ""}
        for role, value in values.items():
            if self._separators & set(value):
                raise ValueError(f"the {role} holds a separator of the layout")
        parts = [_PLACEHOLDER.sub(lambda found: values[found[1]], part) for part in self._parts]
        if {".", ".."} & set(parts):
            raise ValueError("the tenant or the subject would lead out of its folder")
        return parts

    def safe_subjects(self, person: Person) -> tuple[list[str], list[str]]:
        """The person's identifiers that fit the layout, and what is wrong with the others."""
        safe, doubts = list[str](), dict[str, str]()
        for subject in dict.fromkeys(person.subjects):
            try:
                self.place(person.tenant, subject)
                safe.append(subject)
            except ValueError as unsafe:
                doubts[subject] = f"{unsafe}, so nothing was touched under that name"
        # The alias alice:chat1 lies under the prefix of alice, and needs none of its own.
        reached = () if self.is_whole else tuple(each + self.separator for each in safe)
        return safe, sorted({why for each, why in doubts.items() if not each.startswith(reached)})

    def prefixes(self, person: Person) -> tuple[list[str], list[str]]:
        """As `safe_subjects`, with the prefix of each, or its whole key."""
        safe, doubts = self.safe_subjects(person)
        ending = "" if self.is_whole else self.separator
        return [self.separator.join(self.place(person.tenant, s)) + ending for s in safe], doubts

    def takes_in(self, prefixes: Collection[str], key: str) -> bool:
        return key in prefixes if self.is_whole else key.startswith(tuple(prefixes))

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

    def entry(self, key: str, values: Mapping[str, Any] | None = None) -> Entry:
        """A key or a path for the cross-check: its name, or else some of its content."""
        tenant, subject = self.owner(key)
        if values is not None:
            return Entry(values, None, subject, tenant, place=key)
        # Where the layout does not fit, `owner` is what stands in the subject's position.
        head = None if subject else self._head.match(key)
        return Entry({}, subject or (head and key[head.end() :]), subject, tenant, key, key)

    def blindness(self, person: Person, keys: Iterable[str]) -> list[str]:
        """A wrong layout finds nothing, as a clean store does. Some key must show that it fits."""
        has_content = fits = is_misplaced = False
        for key in keys:
            tenant, subject = self.owner(key)
            if subject and tenant in (person.tenant, None):
                return []
            has_content |= not key.endswith(self.separator)
            fits |= subject is not None
            is_misplaced |= subject in person.subjects and tenant not in person.other_tenants
        if is_misplaced:
            return ["this tenant has nothing here, yet the subject is under another tenant's name"]
        return ["nothing fits the layout, yet the store is not empty"] * (has_content and not fits)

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
        start = self.template.partition("{subject}")[0]
        prefix = start.replace("{tenant}", tenant)
        takes_all = for_snapshots and not self.has_tenant and start[-1:] in ("", self.separator)

        def is_its(key: str) -> bool:
            owner, subject = self.owner(key)
            if owner or subject:
                return owner in (tenant, None)
            return takes_all and key.startswith(prefix)

        return prefix, is_its
