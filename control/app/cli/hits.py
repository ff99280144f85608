"""Prints what the cross-check found, and reads the options that settle it."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from control.app.cli import output
from control.app.cli.session import Json
from control.app.cli.status import UsageError

if TYPE_CHECKING:
    pass

Aliases = Annotated[
    list[str] | None, Option(help="Another id of the person, for every store. Repeatable.")
]
Ids = Annotated[
    list[str] | None,
    Option("--id", metavar="TYPE=VALUE", help="An id for the stores of its type. Repeatable."),
]
Owners = Annotated[
    list[str] | None, Option(help="A look-alike owner who is someone else. Repeatable.")
]
Places = Annotated[
    list[str] | None,
    Option(metavar="STORE=PLACE", help="A place whose hits are someone else. Repeatable."),
]


def decisions(aliases: Aliases, ids: Ids, owners: Owners, places: Places) -> Json:
    return {
        "aliases": aliases or [],
        "identifiers": _pairs(ids, "--id", "type", "value"),
        **exclusions(owners, places),
    }


def exclusions(owners: Owners, places: Places) -> Json:
    excluded_places = _pairs(places, "--exclude-place", "store", "place")
    return {"excluded": owners or [], "excluded_places": excluded_places}


def _pairs(given: list[str] | None, option: str, left: str, right: str) -> list[Json]:
    pairs = [each.partition("=")[::2] for each in given or []]
    if not all(map(all, pairs)):
        raise UsageError(f"{option} takes {left.upper()}={right.upper()}.")
    return [{left: name, right: value} for name, value in pairs]


def show_counts(stores: Iterable[Mapping[str, Any]]) -> None:
    counts = [{"store": s["name"], **each} for s in stores for each in s.get("identifiers", [])]
    if counts:
        output.say("")
        output.print_table(counts, ["store", "type", "value", "found"])


def show(stores: Iterable[Mapping[str, Any]]) -> None:
    """A way out that several hits share is printed once."""
    said = set[str]()
    for store in stores:
        for hit in store.get("hits", []):
            output.say("")
            output.say(f"{store['name']}: {hit['description']}", "bold")
            for way in hit["ways_out"]:
                config = way["config"] if way["config"] not in said else None
                remark = way["option"] or ("(See above.)" if way["config"] and not config else "")
                output.say(f"  {way['text']} {remark}".rstrip())
                said.add(way["config"])
                for line in config.splitlines() if config else ():
                    output.say(f"      {line}", "cyan")
    if said:
        output.say("")
