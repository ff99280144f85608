"""Finds the erased people whom the links have given more ids since, with one look-up for all."""

from collections import defaultdict
from collections.abc import Mapping

from erase.crosscheck.naming import is_nobody
from erase.links.lookups import Lookups, by_source
from erase.links.trail import Followed
from stores.identifiers import SUBJECT, canonical, value_of


def since(lookups: Lookups, people: Mapping[str, Followed]) -> dict[str, set[str]]:
    """By link, their keys in `people`. Only subjects are followed, as an address may have gone to
    someone else."""
    names = {name for person in people.values() for name in person.subjects}
    hops = (each for each in lookups.forward if each.by_type == SUBJECT)
    leads = by_source([edge for hop in hops for edge in lookups.edges(hop, names, len(people))])
    found = defaultdict(set)
    for key, person in people.items():
        own = set(map(canonical, person.subjects))
        known = own.union(person.trail.aside)
        for edge in (edge for name in own for edge in leads[name]):
            if canonical(edge.target) not in known and not is_nobody(value_of(edge.target)):
                found[edge.link].add(key)
    return dict(found)
