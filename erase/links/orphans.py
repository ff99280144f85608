"""A link that finds no id shows nothing in a store that has owners whom the link lacks: the
application may have deleted the person's row, and one of those may be the person."""

from collections.abc import Collection, Iterable

from erase.crosscheck.naming import is_nobody
from erase.crosscheck.terms import shapes_of
from erase.links.lookups import Lookups
from erase.links.trail import trail_of
from stores.contract import Person
from stores.identifiers import canonical, name_of, type_of, value_of


def doubt(lookups: Lookups, person: Person, type_: str, owners: Iterable[str]) -> str | None:
    """`owners` are some of a store's, of a type that the person lacks. Raises `StoppedError`."""
    own = (value_of(each) for each in person.subjects if type_of(each) == type_)
    asked = {shape for each in own for shape in shapes_of(each)}  # an id was given for these
    unasked = (each for each in owners if asked.isdisjoint(shapes_of(each)))
    names = {name_of(type_, each) for each in unasked if not person.excludes(each)}
    if link := _lacking(lookups, type_, names, set(trail_of(person).lacks)):
        return f"it has owners that the link {link} does not have, and the person may be one"
    return None


def _lacking(lookups: Lookups, type_: str, names: Collection[str], types: set[str]) -> str | None:
    """A session is an orphan too if its row is there and its user's is not."""
    wanted = {canonical(each) for each in names if not is_nobody(value_of(each))}
    hops = [hop for hop in lookups.forward if hop.to_type == type_]
    if not (wanted and hops):
        return None
    if wanted.difference(*(lookups.present(hop, wanted) for hop in hops)):
        return hops[0].link
    for hop in (each for each in hops if each.by_type in types - {type_}):
        theirs = {edge.target for edge in lookups.edges(hop.back, wanted, len(wanted))}
        if link := _lacking(lookups, hop.by_type, theirs, types - {type_}):
            return link
    return None
