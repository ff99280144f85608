"""Turns the identifiers that an operator gives into a case's names, or refuses them."""

import re
from collections.abc import Sequence

from control.base.errors import invalid
from control.core.settings.config import Settings
from control.core.transaction import Tx
from control.erasures.cases.schemas import Decisions, Exclusions, NewErasure, TypedId
from control.rules.approvals import settings as desk
from control.rules.attachments import service as attachments
from erase.links.trail import Trail
from stores.identifiers import SUBJECT, canonical, name_of, value_of

_BARE_NUMBER = re.compile(r"\s*\d+(\.0)?\s*")


def types_of(settings: Settings, tenant: str) -> dict[str, str]:
    """The type of each attached store's owners."""
    return {name: s.identifier for name, s in settings.stores_of(tenant).items()}


def id_types(settings: Settings, tenant: str) -> list[str]:
    """Those that a store or a link takes."""
    of_links = (type_ for link in settings.links_of(tenant).values() for type_ in link.from_)
    return list(
        dict.fromkeys([SUBJECT, *sorted({*types_of(settings, tenant).values(), *of_links})])
    )


def trail_of(tx: Tx, settings: Settings, subject: str | None, asked: Decisions) -> Trail:
    """Where two people must approve, an erasure without a request is a retry and adds nobody."""
    names = names_of(tx, settings, subject, asked.aliases, asked.identifiers)
    named = [subject, *(each.value for each in asked.identifiers if each.type == SUBJECT)]
    is_real = not (isinstance(asked, NewErasure) and asked.dry_run)
    is_settled = is_real and desk.current(tx).two_person
    return Trail(given=names, named=list(filter(None, named)), is_settled=is_settled)


def if_linked(tx: Tx, settings: Settings, trail: Trail) -> Trail | None:
    return trail if attachments.has_links(tx, settings) else None


def names_of(
    tx: Tx,
    settings: Settings,
    subject: str | None,
    aliases: Sequence[str],
    identifiers: Sequence[TypedId],
) -> list[str]:
    """An alias has no type, and so stands for an id of each type that is taken."""
    stores, types = types_of(settings, tx.tenant), id_types(settings, tx.tenant)
    for alias in aliases:
        if _BARE_NUMBER.fullmatch(alias) and canonical(alias) != canonical(subject or ""):
            _require_one_meaning(tx, stores, alias)
    if unknown := next((each.type for each in identifiers if each.type not in types), None):
        raise invalid(
            f"No store of the tenant takes an id of the type {unknown}. Add the line "
            f'identifier = "{unknown}" to the block of each store whose owners are such ids, or '
            f'a link with from = {{ {unknown} = "COLUMN" }} that leads to the ids they use. '
            f"The types in use are {', '.join(types)}."
        )
    names = [
        *filter(None, [subject]),
        *(name_of(each.type, each.value) for each in identifiers),
        *(name_of(type_, alias) for alias in aliases for type_ in types),
    ]
    return list(dict.fromkeys(names))


def require_no_conflict(names: Sequence[str], asked: Exclusions) -> None:
    given = {canonical(value_of(each)) for each in names}
    if any(canonical(each) in given for each in asked.excluded):
        raise invalid("excluded: one of them is an id of the subject, or another spelling of one")


def _require_one_meaning(tx: Tx, stores: dict[str, str], number: str) -> None:
    """User 12 and session 12 are different people."""
    in_the_ledger = ["ledger"] if stores and tx.keys.of_subjects([number]) else []
    if len(places := [*in_the_ledger, *sorted(stores)]) > 1:
        raise invalid(
            f"An alias that is a bare number may be a different person in each of the stores "
            f"{', '.join(places)}, so nothing was erased. Give its type, as in "
            '--id session=NUMBER, and add the line identifier = "session" to the block of each '
            "store whose owners are such ids. For another id of the subject, use "
            "--id subject=NUMBER."
        )
