"""What a legal hold on one value covers through the links.

It errs towards keeping: an id that is shared is kept, and a link is also read backwards from a
subject. But what a held subject shares with another does not put that other under the hold.
"""

from collections.abc import Collection, Mapping

from erase.crosscheck.naming import is_nobody
from erase.links.lookups import Hop, Lookups, by_source, down, is_number
from erase.links.trail import Edge
from stores.identifiers import SUBJECT, canonical, name_of, type_of, value_of


def covered(
    lookups: Lookups, values: Mapping[str, str], subjects: Mapping[str, Collection[str]]
) -> dict[str, set[str]]:
    """By hold, the canonical names that its value leads to, or the subjects that it once led to.
    Raises `StoppedError`."""
    types = {SUBJECT, *(t for hop in lookups.forward for t in (hop.by_type, hop.to_type))}
    found = {
        hold: {
            # A hold has no type, but user 7 is not whoever has session 7.
            *(canonical(name_of(t, value)) for t in ([SUBJECT] if is_number(value) else types)),
            *subjects.get(hold, ()),
        }
        for hold, value in values.items()
    }
    start = {hold: set(names) for hold, names in found.items()}
    # Whose the value itself is. That is not asked of what it leads to, which may be shared.
    typed = (name for names in found.values() for name in names if type_of(name) != SUBJECT)
    placed = {each for each in typed if not _is_a_placeholder(each)}
    owners = [edge for hop in lookups.to_owners for edge in lookups.edges(hop, placed, len(found))]
    whose = by_source(list(filter(_is_someones, owners)))
    for hold, names in start.items():
        found[hold] |= {canonical(edge.target) for name in names for edge in whose[name]}
    _spread(lookups, [hop for hop in lookups.forward if hop.by_type != SUBJECT], found)
    backward = [hop.back for hop in lookups.forward if hop.to_type == SUBJECT]
    onward = [h for h in lookups.forward if h.to_type != SUBJECT or h.by_type == SUBJECT]
    _spread(lookups, list(dict.fromkeys([*onward, *backward, *_beside(lookups)])), found)
    for hop in lookups.forward:
        if (doubt := lookups.doubt(hop)) and doubt.is_broken:
            raise down(hop.link, doubt.text)
    return {hold: names - start[hold] for hold, names in found.items()}


def _is_someones(edge: Edge) -> bool:
    return not is_nobody(value_of(edge.target))


def _is_a_placeholder(name: str) -> bool:
    return type_of(name) != SUBJECT and is_nobody(value_of(name))


def _beside(lookups: Lookups) -> list[Hop]:
    """From a subject to whatever a link gives together with it."""
    return [hop.back for hop in lookups.to_owners if hop.to_type == SUBJECT]


def _spread(lookups: Lookups, hops: list[Hop], found: dict[str, set[str]]) -> None:
    """A session called `default` is kept, but leads no further. A subject `deleted` is nobody."""
    frontier = {hold: set(names) for hold, names in found.items()}
    while names := {e for its in frontier.values() for e in its if not _is_a_placeholder(e)}:
        edges = [edge for hop in hops for edge in lookups.edges(hop, names, len(found))]
        leads = by_source([e for e in edges if _is_a_placeholder(e.target) or _is_someones(e)])
        for hold, its in frontier.items():
            reached = [edge for name in its for edge in leads[name]]
            frontier[hold] = {canonical(edge.target) for edge in reached} - found[hold]
            found[hold] |= frontier[hold]
            if reached and len(found[hold]) > lookups.most + len(hops) + 1:
                raise lookups.too_many(reached[-1].link)
