"""What a legal hold on one value covers through the links.

It errs towards keeping: an id that is shared is kept, and a link is also read backwards from a
subject. But what a held subject shares with another does not put that other under the hold.
"""

from collections.abc import Collection, Mapping

from erase.crosscheck.naming import is_nobody
from erase.links.lookups import Hop, Lookups, by_source, down, is_number
from stores.identifiers import SUBJECT, canonical, name_of, value_of


def covered(
    lookups: Lookups, values: Mapping[str, str], subjects: Mapping[str, Collection[str]]
) -> dict[str, set[str]]:
    """By hold, the canonical names that its value leads to, or the subjects that it once led to.
    Raises `StoppedError`."""
    types = {SUBJECT, *(hop.by_type for hop in lookups.forward)}
    found = {
        hold: {
            # A hold has no type, but user 7 is not whoever has session 7.
            *(canonical(name_of(t, value)) for t in ([SUBJECT] if is_number(value) else types)),
            *subjects.get(hold, ()),
        }
        for hold, value in values.items()
    }
    start = {hold: set(names) for hold, names in found.items()}
    _spread(lookups, [hop for hop in lookups.forward if hop.by_type != SUBJECT], found)
    backward = [hop.back for hop in lookups.forward if hop.to_type == SUBJECT]
    onward = [h for h in lookups.forward if h.to_type != SUBJECT or h.by_type == SUBJECT]
    _spread(lookups, list(dict.fromkeys([*onward, *backward, *_beside(lookups)])), found)
    for hop in lookups.forward:
        if (doubt := lookups.doubt(hop)) and doubt.is_broken:
            raise down(hop.link, doubt.text)
    return {hold: names - start[hold] for hold, names in found.items()}


def _beside(lookups: Lookups) -> list[Hop]:
    """From a subject to whatever a link gives together with it."""
    return [hop.back for hop in lookups.to_owners if hop.to_type == SUBJECT]


def _spread(lookups: Lookups, hops: list[Hop], found: dict[str, set[str]]) -> None:
    frontier = {hold: set(names) for hold, names in found.items()}
    while names := set[str]().union(*frontier.values()):
        edges = [edge for hop in hops for edge in lookups.edges(hop, names, len(found))]
        leads = by_source([each for each in edges if not is_nobody(value_of(each.target))])
        for hold, its in frontier.items():
            reached = [edge for name in its for edge in leads[name]]
            frontier[hold] = {canonical(edge.target) for edge in reached} - found[hold]
            found[hold] |= frontier[hold]
            if reached and len(found[hold]) > lookups.most + len(hops) + 1:
                raise lookups.too_many(reached[-1].link)
