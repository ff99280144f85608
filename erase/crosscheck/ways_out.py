"""Tells the operator how each hit can be settled. No I/O."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import tomli_w
from pydantic import SecretStr

from erase.crosscheck import naming
from erase.crosscheck.hits import Hit, Lead, WayOut
from erase.crosscheck.sought import PLACES
from stores.identifiers import SUBJECT
from stores.pages import Column
from stores.settings import Reach, StoreSettings, without_passwords

_BY_HAND = "Remove by hand what is the subject's."
_FOUND = {
    "owner": "{records} in {where} belong to {value}, who may be the subject.",
    "name": "The {where} may be named after the subject.",
    "field": "{records} in {where} name the subject, though the mapping gives them another owner.",
    "value": "{records} in {where} name the subject.",
    "key": "{records} in {where} have the key of a record of the subject's.",
    "text": "{records} in {where} have a copy of the subject's text.",
    "unreadable": "The {where} could not be searched.",
    "shape": "Nothing was found, but {reason}.",
}


def describe(hit: Hit) -> str:
    where = f"{hit.noun} {hit.place}" if hit.place not in (".", "*") else "the store"
    where += f" (field {hit.field})" if hit.field else ""
    records = f"{hit.records:,} record(s)"
    found = _FOUND[hit.kind].format(
        records=records, where=where, value=hit.value, reason=hit.reason
    )
    if hit.outcome == "excluded":
        return f"{found} An operator said that it is someone else."
    if hit.outcome == "retained":
        return f"{found} It is retained: {hit.reason}"
    return f"{found[:-1]}, as {hit.reason}." if hit.kind == "unreadable" else found


def add_ways_out(
    hits: Sequence[tuple[Hit, Lead]],
    store: str,
    settings: StoreSettings,
    tenant: str,
    taken: Collection[str],
) -> None:
    """`taken` are the names that a new store cannot have."""
    for hit, _ in hits:
        hit.description = describe(hit)
    blocking = [each for each in hits if each[0].outcome in ("remaining", "unchecked")]
    # A store has one list of references, so every hit proposes the whole of it.
    links = {
        (Column(hit.place, hit.field), lead.key): None
        for hit, lead in blocking
        if hit.field and lead.key and lead.is_reachable and not (lead.is_mapped or lead.obstacle)
    }
    following = settings.following(list(links)) if links else None
    names: dict[str, str] = {}
    for hit, lead in blocking:
        hit.ways_out += _as_a_link(hit, lead, settings, tenant)
        if lead.obstacle and lead.is_reachable and not hit.value:
            text = f"No mapping is proposed, as {lead.obstacle}. {_BY_HAND}"
            hit.ways_out.append(WayOut(action="by_hand", text=text))
        elif following and (Column(hit.place, hit.field or ""), lead.key) in links:
            text = "If the rows belong to the subject's records, set this in the store's block."
            hit.ways_out.append(_config("config", text, store, following))
        elif lead.is_usual and settings.owner_layout is None and hasattr(settings, "fields"):
            text = "If the owners are built so, set this in the store's block."
            hit.ways_out.append(_config("config", text, store, {"layout": lead.layout}))
        elif block := _block(hit, lead, settings, tenant):
            name = names.setdefault(repr(block), _new_name(store, block, [*taken, *names.values()]))
            text = f"If it is the subject's, attach it too, with the login of {store}."
            hit.ways_out.append(_config("config", text, name, block))
        hit.ways_out += _decisions(hit, lead, store, settings)


def _as_a_link(hit: Hit, lead: Lead, settings: StoreSettings, tenant: str) -> Iterator[WayOut]:
    """For a table of people in which the subject's address was found."""
    url, is_address = getattr(settings, "url", None), naming.is_address(hit.field or "")
    address = url.get_secret_value() if isinstance(url, SecretStr) else ""
    if not address.startswith(("sqlite", "postgresql")) or lead.is_mapped or lead.obstacle:
        return
    if hit.kind != "value" or not (is_address and naming.lists_people(hit.place, ["email"])):
        return
    if lead.id_field and lead.id_field != hit.field:
        keys = {"url": without_passwords(address), "table": hit.place, "tenants": [tenant]}
        columns = {"from": {"email": hit.field}, "to": {SUBJECT: lead.id_field}}
        told_apart = {"tenant": lead.tenant_field} if lead.tenant_field else {}
        text = "If it leads from an address to the id that the stores use, add it as a link."
        name = re.findall(r"\w+", hit.place)[-1]
        yield _config("config", text, name, {**keys, **told_apart, **columns}, "links")


def _block(hit: Hit, lead: Lead, settings: StoreSettings, tenant: str) -> dict[str, Any] | None:
    if hit.kind not in ("owner", "value", "field") or lead.obstacle:
        return None
    if not (lead.layout if hit.kind == "owner" else lead.is_reachable):
        return None
    if hit.noun in PLACES and hit.kind != "owner" and not hit.field:
        return None  # it is the table's own name
    place = None if lead.is_mapped and not lead.is_child else hit.place
    return settings.reaching(
        Reach(
            tenant,
            place,
            hit.field,
            lead.layout,
            lead.id_field,
            lead.tenant_field,
            lead.source_field,
            settings.identifier,
        )
    )


def without_an_id(store: str, id_type: str) -> Iterator[WayOut]:
    flag = option("--id", f"{id_type}=VALUE")
    yield WayOut(action="alias", text="Add the id that this store uses.", option=flag)
    text = f"If the subject has none, say so with `memwarden erasures attest --store {store}`."
    yield WayOut(action="attest", text=text)


def _decisions(hit: Hit, lead: Lead, store: str, settings: StoreSettings) -> Iterator[WayOut]:
    id_type = settings.identifier
    if hit.kind == "shape":
        yield from without_an_id(store, id_type)
    elif hit.value:
        is_typed = id_type != SUBJECT or hit.value.isdigit()
        flag = option(*("--id", f"{id_type}={hit.value}") if is_typed else ("--alias", hit.value))
        if hit.is_askable:
            yield WayOut(action="alias", text="If it is the subject, add its id.", option=flag)
        else:
            yield WayOut(action="by_hand", text="Take the subject out of these records by hand.")
        flag = option("--exclude", hit.value)
        yield WayOut(action="exclude", text="If it is someone else, say so.", option=flag)
    else:
        if not hit.ways_out:
            text = "Let memwarden read it, or remove it." if hit.kind == "unreadable" else _BY_HAND
            if hit.kind == "field":
                text = f"If the mapping reads the owner from the wrong field, correct it. {text}"
            yield WayOut(action="by_hand", text=text)
        if not (lead.is_mapped and hit.noun in PLACES):
            text = "If it is kept on purpose, set this, with the reason between the quotes."
            yield _config("retain", text, store, {"retained": {**settings.retained, hit.place: ""}})
        if hit.kind != "unreadable":
            flag = option("--exclude-place", f"{store}={hit.place}")
            yield WayOut(action="exclude_place", text="If it is someone else, say so.", option=flag)


def option(flag: str, value: str) -> str:
    return f"{flag} {shlex.quote(value)}"


def _config(action: Any, text: str, block: str, keys: dict[str, Any], of: str = "stores") -> WayOut:
    lines = [f"{_key(name)} = {_inline(value)}" for name, value in keys.items()]
    return WayOut(action=action, text=text, config="\n".join([f"[{of}.{_key(block)}]", *lines]))


def _inline(value: Any) -> str:
    """On one line, so that it can be pasted into a block."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(k)} = {_inline(v)}' for k, v in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")


def _key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")


def _new_name(store: str, block: dict[str, Any], taken: Collection[str]) -> str:
    stem = "-".join([store, *re.findall(r"\w+", block.get("table", ""))[-1:]])
    candidates = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
    return next(each for each in candidates if each not in taken)
