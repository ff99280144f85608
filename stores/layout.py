"""A layout is the prefix under which one person's things lie, such as `{tenant}/{subject}/`."""

import re
from collections.abc import Sequence

_PLACEHOLDER = re.compile(r"\{(tenant|subject)}")
_BETWEEN_PLACEHOLDERS = re.compile(r"}([^/]*)\{")


class Layout:
    def __init__(self, template: str) -> None:
        names = _PLACEHOLDER.findall(template)
        if "subject" not in names or len(names) != len(set(names)):
            raise ValueError("the layout must hold {subject} once, and {tenant} at most once")
        if re.search("[{}]", _PLACEHOLDER.sub("", template)):
            raise ValueError("the layout may hold no placeholder but {tenant} and {subject}")
        if not template.endswith("/"):
            raise ValueError("the layout must end with /, or u1's prefix would take in u10")
        self._parts = template.removesuffix("/").split("/")
        if {"", ".", ".."} & set(self._parts):
            raise ValueError("the layout must lead down from the root, without . or ..")
        self._separators = {"/"}
        if between := _BETWEEN_PLACEHOLDERS.search(template):
            marks = {character for character in between[1] if not character.isalnum()}
            if not marks:
                raise ValueError("the layout needs a separator between {tenant} and {subject}")
            self._separators |= marks
        self.has_tenant = "tenant" in names
        escaped = re.escape("/".join(self._parts))
        self._pattern = re.compile(re.sub(r"\\\{(tenant|subject)\\}", r"(?P<\1>[^/]+)", escaped))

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

    def owner(self, parts: Sequence[str]) -> tuple[str | None, str] | None:
        """The tenant and the subject in whose folder a path lies."""
        found = self._pattern.fullmatch("/".join(parts[: self.depth]))
        return (found.groupdict().get("tenant"), found["subject"]) if found else None
