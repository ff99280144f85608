"""Turns aliases into the names that stores may use, and says whose they are."""

import re
from collections.abc import Collection, Container, Iterable

import re2
from sqlalchemy import delete, insert, select

from control.base.errors import Problem, invalid
from control.core import journalled
from control.core.settings.config import Settings
from control.core.transaction import Tx
from control.erasures.cases import asking
from control.privacy.request_state.models import identifiers, requests
from control.privacy.request_state.schemas import Alias, Cover, NewAlias, Person, Record, Typed
from control.rules.approvals import settings as desk
from control.rules.approvals.settings import AliasType, Desk
from stores.identifiers import SUBJECT, canonical, name_of, type_of, value_of

BUILT_IN = {
    "id": AliasType(),
    "email": AliasType(format="email", case="lower"),
    "phone": AliasType(format="phone"),
    "name": AliasType(format="name"),
}
_FOR_EVERY_STORE = ("id", "email", "phone")


def spell(desk: Desk, given: list[NewAlias], types: Collection[str] = (SUBJECT,)) -> list[Alias]:
    """`types` are those of the tenant's stores and links."""
    rules, spelt = dict.fromkeys(types, AliasType()) | BUILT_IN | desk.alias_types, []
    for at, alias in enumerate(given):
        if (rule := rules.get(alias.type)) is None:
            raise invalid(
                f"aliases.{at}.type: must be one of {', '.join(rules)}. For a store whose owners "
                'are other ids, add a line such as identifier = "session" to its block'
            )
        try:
            spellings = _spellings(rule, alias.value)
        except ValueError as error:
            raise invalid(f"aliases.{at}.value: {error}") from None
        is_typed = _is_typed(alias.type, alias.value, types)
        owns = is_typed or rule.format != "name"
        spelt.append(Alias(**dict(alias), spellings=spellings, owns=owns, is_typed=is_typed))
    return spelt


def _is_typed(type_: str, value: str, types: Collection[str]) -> bool:
    """A number that has a store's type is never for every store, whatever that type is called."""
    return type_ in types and (type_ not in _FOR_EVERY_STORE or value.strip().isdecimal())


def _only_type(alias: Alias, types: Collection[str]) -> str | None:
    """One that was typed stays so, even if no store takes its type any more."""
    is_typed = alias.is_typed or (alias.owns and _is_typed(alias.type, alias.value, types))
    return alias.type if is_typed else None


def _names(alias: Alias, types: Collection[str]) -> list[str]:
    its_types = [only] if (only := _only_type(alias, types)) else types
    return [name_of(type_, each) for each in alias.spellings if alias.owns for type_ in its_types]


def _spellings(rule: AliasType, value: str) -> list[str]:
    given = value if rule == BUILT_IN["id"] else value.strip()
    usual = {"exact": given, "lower": given.lower(), "upper": given.upper()}[rule.case]
    if rule.format == "email" and not re.fullmatch(r"[^\s@<>,;]+@[^\s@<>,;]+", given):
        raise ValueError("must be one email address")
    if rule.format == "phone":
        usual = _international(given, rule.region)
    if rule.pattern and not re2.fullmatch(rule.pattern, usual):
        raise ValueError("does not match its type's pattern")
    return list(dict.fromkeys([given, usual]))


def _international(number: str, region: str | None) -> str:
    import phonenumbers

    try:
        parsed = phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        parsed = None
    if not (parsed and phonenumbers.is_possible_number(parsed)):
        raise ValueError("must be a phone number with its country code, as in +44 20 7946 0958")
    if parsed.extension:  # without it, the number is a whole office's
        raise ValueError("must not have an extension; give it as an id")
    return phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.E164)


def require_one_meaning(
    tx: Tx, settings: Settings, person: Person, spared: Container[tuple[str, str]] = ()
) -> None:
    """Refuses what an erasure would, in a request's words. `spared` are types with values."""
    types = asking.id_types(settings, tx.tenant)
    for at, alias in enumerate(person.aliases):
        if not alias.owns or (alias.type, alias.value) in spared:
            continue
        if (only := _only_type(alias, types)) is None:
            try:
                asking.names_of(tx, settings, person.subject, alias.spellings, [])
            except Problem as problem:
                if problem.code != "invalid_request":
                    raise
                raise _ambiguous(at, asking.types_of(settings, tx.tenant)) from None
        elif only not in types:
            raise invalid(
                f"aliases.{at}.type: no store takes ids of the type {only} any more. Remove the "
                f'alias, or add the line identifier = "{only}" to the block of each store whose '
                "owners are such ids."
            )


def _ambiguous(at: int, stores: Iterable[str]) -> Problem:
    return invalid(
        f"aliases.{at}.value: a bare number may be a different person in each of the stores "
        f"{', '.join(['ledger', *sorted(stores)])}. Give it with its type instead, as in --alias "
        "session:12 or in a sheet's column alias:session, and add the line "
        'identifier = "session" to the block of each store whose owners are such ids. For another '
        "id of the subject, the type is subject."
    )


def claim(tx: Tx, settings: Settings, request_id: str, person: Person) -> None:
    """Only for a verified request, so that an impostor cannot make another's alias seem shared."""
    types = asking.id_types(settings, tx.tenant)
    names = [person.subject, *(name for each in person.aliases for name in _names(each, types))]
    ours = {"tenant_id": tx.tenant, "request_id": request_id}
    journalled.execute(tx, delete(identifiers).filter_by(**ours))
    rows = [{**ours, "identifier_hash": each} for each in _hashes(tx, names)]
    journalled.execute(tx, insert(identifiers), rows)


def _hashes(tx: Tx, names: list[str]) -> set[str]:
    return {tx.keys.subject_hash(each) for each in (*names, *map(canonical, names))}


def cover_of(tx: Tx, settings: Settings, record: Record, person: Person) -> Cover:
    require_one_meaning(tx, settings, person)
    types, subject = asking.id_types(settings, tx.tenant), person.subject
    named = [(each, _names(each, types)) for each in person.aliases if each.owns]
    shared = {n for each, names in named if _is_shared(tx, person, each, names) for n in names}
    shared = {each for each in shared if canonical(each) != canonical(subject)}
    # An erasure takes every spelling, so none of a shared alias's may be among the owners.
    theirs = set(map(canonical, shared))
    owners = [subject, *(n for _, names in named for n in names if canonical(n) not in theirs)]
    cover = Cover(owners=[], shared=[], terms=[])
    cover.owners, cover.typed_owners = by_type(dict.fromkeys(owners))
    cover.shared, cover.typed_shared = by_type(sorted(shared))
    if record.regime != "ccpa" or desk.current(tx).ccpa_mentions:
        terms = [(_only_type(a, types), each) for a in person.aliases for each in a.spellings]
        cover.terms = sorted({subject, *(each for only, each in terms if not only)})
        cover.typed_terms = [Typed(type=only, value=each) for only, each in terms if only]
    return cover


def by_type(names: Collection[str]) -> tuple[list[str], list[Typed]]:
    typed = (Typed(type=type_of(each), value=value_of(each)) for each in names)
    return [n for n in names if type_of(n) == SUBJECT], [t for t in typed if t.type != SUBJECT]


def _is_shared(tx: Tx, person: Person, alias: Alias, names: list[str]) -> bool:
    if alias.shared is not None:
        return alias.shared
    claims = select(requests.c.id).join(identifiers).where(identifiers.c.tenant_id == tx.tenant)
    by_others = claims.where(
        identifiers.c.identifier_hash.in_(_hashes(tx, names)),
        requests.c.subject_hash.not_in(tx.keys.usual_hashes(person.subject)),
    )
    return tx.db.scalar(by_others.limit(1)) is not None
