"""Guesses a field mapping from the names and values of some rows, for an operator to confirm."""

from collections.abc import Iterable
from typing import Any

from stores.census import Census
from stores.owner_guess import owner_layout
from stores.rows import Fields
from stores.scopes import Scopes, stem
from stores.settings import Proposal, Skipped

NO_OWNER = "no field looks like an owner"
SAMPLE_SIZE = 200
# The first rows may all be one person's, which shows no layout.
OWNERS_SAMPLE_SIZE = 20_000
# By role, the last parts of likely names, the likeliest first.
_NAMES = {
    "subject": "userid subject subjectid user customerid personid ownerid owner uid accountid",
    "tenant": "tenantid tenant orgid organizationid organisationid org workspaceid",
    "source": "source sourceid origin",
    "text": "text content memory body message document pagecontent data summary",
    "conversation": "sessionid threadid conversationid chatid",
}


def guess_block(
    block: dict[str, Any], census: Census, ids: Iterable[str], names: Iterable[str] = ()
) -> Proposal:
    """Adds the mapping to a block that names a place. `names` come from a schema, if any, and of
    `ids` the first that is unique is taken."""
    place, known = ".".join(block.values()), _known(census, names)
    if not (owner := _owner(census, known)):
        return Skipped(place, NO_OWNER)
    subject, layout = owner
    roles = {role: likeliest(role, known) for role in ("tenant", "source", "text")}
    scopes = Scopes(Fields(id=subject, subject=subject))
    # Where there are no rows to read, any such field may have several values.
    varying, has_rows = scopes.among(known), any(census.sample(1))
    if varying and has_rows:
        varying = census.varying(scopes, None)
    tenant = next(filter(None, [*varying, roles["tenant"], *scopes.among(known)]), None)
    if varying[1:] and has_rows and (further := census.varying(scopes, tenant)):
        reason = f"both {tenant} and {further[0]} set users apart, and a mapping has one tenant"
        return Skipped(place, f"{reason}; if users are the same across one, see same_users_across")
    unique = (each for each in ids if each != tenant and census.identifies(each, tenant))
    if not (id_ := next(unique, None)):
        return Skipped(place, "it has no field that tells all of its records apart")
    fields = {"id": id_, "subject": subject} | roles | {"tenant": tenant}
    block = {**block, "fields": {role: name for role, name in fields.items() if name}}
    return block | {"layout": layout} if layout else block


def guess_owner(census: Census, names: Iterable[str] = ()) -> tuple[str, str | None] | None:
    """The field that holds the subject, and the layout of its values if they hold more."""
    return _owner(census, _known(census, names))


def located(address: dict[str, Any], proposals: Iterable[Proposal]) -> list[Proposal]:
    return [each if isinstance(each, Skipped) else address | each for each in proposals]


def _known(census: Census, names: Iterable[str]) -> list[str]:
    seen = (name for row in census.sample(SAMPLE_SIZE) for name in row.values if row.text_of(name))
    plain = (name for name in dict.fromkeys([*seen, *names]) if "[" not in name)
    return sorted(plain, key=lambda name: name.count("."))


def likeliest(role: str, known: list[str]) -> str | None:
    matches = (name for each in _NAMES[role].split() for name in known if stem(name) == each)
    return next(matches, None)


def is_a_session(field: str) -> bool:
    return likeliest("conversation", [field]) is not None


def _owner(census: Census, known: list[str]) -> tuple[str, str | None] | None:
    owners = [each for each in known if not _is_a_heading(census, each)]
    if subject := likeliest("subject", owners):
        return subject, _layout(census, subject, by_session=False)
    conversation = likeliest("conversation", known)
    if conversation and (layout := _layout(census, conversation, by_session=True)):
        return conversation, layout
    return None


def _is_a_heading(census: Census, field: str) -> bool:
    """As the subject of a mail or a ticket is."""
    if stem(field) != "subject":
        return False
    return any(" " in (row.text_of(field) or "") for row in census.sample(SAMPLE_SIZE))


def _layout(census: Census, field: str, *, by_session: bool) -> str | None:
    owners = {row.text_of(field) or "" for row in census.sample(OWNERS_SAMPLE_SIZE)} - {""}
    return owner_layout(owners, by_session=by_session)
