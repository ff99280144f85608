"""Prints how the links lead from the ids given to the person's others."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from control.app.cli import hits, output

MOST_SHOWN = 5  # of the ids of one type that one id leads to


def show(walk: Mapping[str, Any] | None) -> None:
    if not walk:
        return
    leads = defaultdict(list)
    for step in walk["steps"]:
        source, target = step["source"], step["target"]
        leads[_said(source), target["type"], step["link"]].append(target["value"])
    lines = [
        f"{source} -> {type_} {some(values)}  (link {link})"
        for (source, type_, link), values in leads.items()
    ]
    lines += [f"The links show no id of the type {each}." for each in walk["none_of"]]
    lines += [f"Left alone, as someone else's too: {_said(each)}" for each in walk["set_aside"]]
    for line in lines[: MOST_SHOWN * 4]:
        output.say(line)
    if more := lines[MOST_SHOWN * 4 :]:
        output.say(f"... and {len(more):,} more. --json lists them all.")
    if lines:
        output.say("")


def show_stops(walk: Mapping[str, Any] | None) -> None:
    hits.show([{"name": "links", "hits": walk["hits"]}] if walk else [])


def _said(id_: Mapping[str, str]) -> str:
    return f"{id_['type']} {id_['value']}"


def some(values: list[str], most: int = MOST_SHOWN) -> str:
    more = len(values) - most
    return ", ".join(values[:most]) + f" and {more:,} more" * (more > 0)
