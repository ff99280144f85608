"""Turns typed aliases into the spellings that stores may use, and says whose they are."""

import re

import re2
from sqlalchemy import delete, insert, select

from control.errors import invalid
from control.requests.desk import AliasType, Desk
from control.requests.models import identifiers, requests
from control.requests.schemas import Alias, NewAlias, Person, Record, Scope
from control.transaction import Tx

BUILT_IN = {
    "id": AliasType(),
    "email": AliasType(format="email", case="lower"),
    "phone": AliasType(format="phone"),
    "name": AliasType(format="name"),
}


def spell(desk: Desk, given: list[NewAlias]) -> list[Alias]:
    types, spelt = BUILT_IN | desk.alias_types, []
    for at, alias in enumerate(given):
        if (rule := types.get(alias.type)) is None:
            raise invalid(f"aliases.{at}.type: must be one of {', '.join(types)}")
        try:
            spellings = _spellings(rule, alias.value)
        except ValueError as error:
            raise invalid(f"aliases.{at}.value: {error}") from None
        spelt.append(Alias(**dict(alias), spellings=spellings, owns=rule.format != "name"))
    return spelt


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


def claim(tx: Tx, request_id: str, person: Person) -> None:
    """Only a verified request may, so that an impostor's holds up nobody else's."""
    named = {person.subject, *(s for each in person.aliases if each.owns for s in each.spellings)}
    ours = {"tenant_id": tx.tenant, "request_id": request_id}
    tx.db.execute(delete(identifiers).filter_by(**ours))
    rows = [{**ours, "identifier_hash": tx.keys.subject_hash(each)} for each in named]
    tx.db.execute(insert(identifiers), rows)


def scope_of(tx: Tx, desk: Desk, record: Record, person: Person) -> Scope:
    owning = [alias for alias in person.aliases if alias.owns]
    shared = {s for alias in owning if _is_shared(tx, person, alias) for s in alias.spellings}
    shared.discard(person.subject)
    owners = [person.subject, *(s for alias in owning for s in alias.spellings if s not in shared)]
    terms = {person.subject, *(each for alias in person.aliases for each in alias.spellings)}
    return Scope(
        owners=list(dict.fromkeys(owners)),
        shared=sorted(shared),
        terms=sorted(terms) if record.regime != "ccpa" or desk.ccpa_mentions else [],
    )


def _is_shared(tx: Tx, person: Person, alias: Alias) -> bool:
    if alias.shared is not None:
        return alias.shared
    claims = select(requests.c.id).join(identifiers).where(identifiers.c.tenant_id == tx.tenant)
    by_others = claims.where(
        identifiers.c.identifier_hash.in_(map(tx.keys.subject_hash, alias.spellings)),
        requests.c.subject_hash != tx.keys.subject_hash(person.subject),
    )
    return tx.db.scalar(by_others.limit(1)) is not None
