"""Fields such as `app_name`, under each of whose values a user's id means another person."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from stores.rows import Fields

# The likeliest tenant first. Not a bare `app` or `organisation`, which may be a channel or an
# employer, nor `application_id`, which may be a loan's.
_NAMES = (
    *("tenantid", "tenant", "tenantname", "appname", "appid", "applicationname"),
    *("orgid", "organizationid", "organisationid", "workspaceid"),
)


def stem(field: str) -> str:
    """`meta.userId` and `user_id` both give userid."""
    return re.sub("[^a-z]", "", field.rpartition(".")[2].lower())


def is_scope(field: str) -> bool:
    return stem(field) in _NAMES


@dataclass(frozen=True)
class Scopes:
    """Picks out the fields of that kind that a mapping does not account for."""

    fields: Fields
    harmless: Collection[str] = ()

    def among(self, names: Collection[str]) -> list[str]:
        """Deeper in a record, such a name is content: a tool's argument, say."""
        known = {each.lower() for each in (*self.fields.by_role().values(), *self.harmless)}
        levels = ("", "meta", "metadata", self.fields.subject.rpartition(".")[0])
        found = (
            name
            for name in names
            if is_scope(name) and "[" not in name and name.lower() not in known
            if name.rpartition(".")[0] in levels
        )
        return sorted(found, key=lambda name: (_NAMES.index(stem(name)), name.count("."), name))

    def remedy(self, varying: list[str]) -> str:
        listed = ", ".join(f'"{each}"' for each in (*self.harmless, *varying))
        apart = (
            "give each of its values a table or collection of its own"
            if self.fields.tenant
            else f'set fields.tenant = "{varying[0]}" and name its values in tenants'
        )
        return f"{apart}, or, if the users are the same, set same_users_across = [{listed}]"
