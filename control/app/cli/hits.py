"""Prints what the cross-check found, and reads the options that settle it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from control.app.cli import output
from control.app.cli.session import Json
from control.app.cli.status import UsageError

MOST_COUNTS = 40  # the links may give thousands of sessions


@dataclass
class Exclusions:
    exclude: Annotated[
        list[str] | None, Option(help="A look-alike owner who is someone else. Repeatable.")
    ] = None
    exclude_place: Annotated[
        list[str] | None,
        Option(metavar="STORE=PLACE", help="A place whose hits are someone else. Repeatable."),
    ] = None

    def body(self) -> Json:
        places = _pairs(self.exclude_place, "--exclude-place", "store", "place")
        return {"excluded": self.exclude or [], "excluded_places": places}


@dataclass(kw_only=True)
class Decisions:
    alias: Annotated[
        list[str] | None, Option(help="Another id of the person, for every store. Repeatable.")
    ] = None
    id_: Annotated[
        list[str] | None,
        Option(
            "--id",
            metavar="TYPE=VALUE",
            help="An id of a type that a store or a link takes. Repeatable.",
        ),
    ] = None
    exclusions: Exclusions

    def body(self) -> Json:
        identifiers = _pairs(self.id_, "--id", "type", "value")
        return {"aliases": self.alias or [], "identifiers": identifiers, **self.exclusions.body()}


def _pairs(given: list[str] | None, option: str, left: str, right: str) -> list[Json]:
    pairs = [each.partition("=")[::2] for each in given or []]
    if not all(map(all, pairs)):
        raise UsageError(f"{option} takes {left.upper()}={right.upper()}.")
    return [{left: name, right: value} for name, value in pairs]


def show_counts(stores: Iterable[Mapping[str, Any]]) -> None:
    counts = [{"store": s["name"], **each} for s in stores for each in s.get("identifiers", [])]
    if len(counts) > MOST_COUNTS:
        counts.sort(key=lambda each: -each["found"])
    if counts:
        output.say("")
        output.print_table(counts[:MOST_COUNTS], ["store", "type", "value", "found"])
    if more := counts[MOST_COUNTS:]:
        output.say(f"... and {len(more):,} more, with no more records each. --json lists them all.")


def show(stores: Iterable[Mapping[str, Any]]) -> None:
    """A config change that would settle several hits is printed once."""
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
