"""After the pass: which sightings stand, and what they come to. No I/O."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from erase.crosscheck import naming
from erase.crosscheck.hits import Hit, Lead
from erase.crosscheck.keys import is_strong
from erase.crosscheck.masking import masked, sendable
from erase.crosscheck.sought import PLACES, Key, Sighting, Spot, Surroundings, Trace
from erase.crosscheck.tally import Tally
from erase.crosscheck.terms import SEPARATORS, Scheme, Term, shapes_of
from stores.identifiers import value_of
from stores.layout import Layout
from stores.pages import Column, Unread


@dataclass
class Conclusion:
    hits: list[tuple[Hit, Lead]] = field(default_factory=list)
    # The rows that a key led to, by digest, each with that key.
    rows: dict[str, Key] = field(default_factory=dict)
    open_keys: set[Key] = field(default_factory=set)  # what hangs on them is not settled
    proven_keys: set[Key] = field(default_factory=set)  # what hangs on them may be deleted


class Concluder:
    def __init__(
        self, tally: Tally, around: Surroundings, live: Collection[Key], copied: Collection[bytes]
    ) -> None:
        """`live` are the keys that a record which stays has, here or in another store, and
        `copied` the texts that no live record here has."""
        self._tally, self._sought, self._around = tally, tally.sought, around
        self._live, self._copied = live, copied
        self._scheme = cache(self._scheme_uncached)
        # A person may have thousands of ids, and a row for each in one place.
        self._masked = cache(partial(masked, terms=tally.terms))
        self._lies_in = cache(self._lies_in_uncached)
        self._has_a_namesake = cache(self._has_a_namesake_uncached)

    def conclude(self, unread: Collection[Unread], orphans: str | None = None) -> Conclusion:
        """`orphans` is why the links do not show here that the subject has no id."""
        done, grouped = Conclusion(), dict[object, tuple[Hit, Lead]]()
        unproven = set[Key]()
        for sighting, count in self._tally.sightings.items():
            if self._is_anothers(sighting.spot):
                continue
            standing = [each for each in sighting.traces if self._stands(sighting, each)]
            if not standing:
                continue
            trace = min(standing, key=partial(self._drawbacks, sighting))
            if sighting.row and (keys := [each.key for each in standing if each.key]):
                done.rows[sighting.row] = trace.key or keys[0]
            for each in standing if sighting.spot.is_child else ():
                if each.key:
                    is_sure = not self._is_in_doubt(sighting, each)
                    (done.proven_keys if is_sure else unproven).add(each.key)
            is_reached = trace.key and not self._is_in_doubt(sighting, trace)
            if is_reached and sighting.spot.is_child and self._sought.dry_run:
                continue  # the store counts it among what an erasure would delete
            hit, lead = self._hit(sighting, trace)
            identity = (hit.kind, hit.outcome, hit.place, hit.field, hit.value, lead.key)
            first, first_lead = grouped.setdefault(identity, (hit, lead))
            first.records += count
            first_lead.obstacle = first_lead.obstacle or lead.obstacle
            if hit.outcome in ("remaining", "unchecked"):
                done.open_keys.update(each.key for each in standing if each.key)
        done.proven_keys -= unproven
        done.hits = [*grouped.values(), *self._unread(unread), *self._no_such_owner(orphans)]
        done.hits.sort(key=lambda each: (each[0].place, each[0].field or "", each[0].value or ""))
        return done

    def _is_anothers(self, spot: Spot) -> bool:
        return spot.tenant is not None and self._around.knows(spot.tenant)

    def _stands(self, sighting: Sighting, trace: Trace) -> bool:
        peers = self._around.peers.get((sighting.spot.page, trace.field), ())
        if trace.joined:
            (value, affixes), spot = trace.joined, sighting.spot
            where = None if trace.owner and not trace.field else (spot.page, trace.field)
            return self._scheme(value, where).has(affixes)
        if trace.if_no_owner_field:
            return self._subjects.isdisjoint(peers)
        if trace.text is not None:
            return trace.text in self._copied
        key = trace.key
        if key is None or sighting.row in self._sought.known_rows:
            return True
        if not is_strong(key) and self._has_a_namesake(key.column, sighting.spot, trace.field):
            return False
        if key not in self._live:
            return not trace.in_owned
        # Someone else has the key too. What hung on it when the subject did may be either's.
        is_new_child = trace.in_owned and key in self._sought.unshared_ids
        return key in self._sought.fresh_keys and not (sighting.names_another or is_new_child)

    def _has_a_namesake_uncached(self, key: Column | None, spot: Spot, name: str | None) -> bool:
        """Beside a table `items`, `item_id` does not hold the id of `order_items`."""
        if not (key and name and naming.is_generic(key.field)) or spot.is_child:
            return False
        stem, tables = naming.last_words(name)[:-1], self._around.places[spot.noun]
        return naming.last_words(key.table) != stem and stem in map(naming.last_words, tables)

    def _drawbacks(self, sighting: Sighting, trace: Trace) -> tuple[bool, bool]:
        obstacle = self._obstacle(sighting, trace) if not trace.is_linked else "no id was given"
        return self._is_in_doubt(sighting, trace), bool(obstacle)

    def _obstacle(self, sighting: Sighting, trace: Trace) -> str | None:
        """Why a mapping that reached it would do harm, or nothing."""
        spot = sighting.spot
        if spot.is_read_only:
            return "it is a materialised view, which must be refreshed"
        if sighting.names_another and trace.kind in ("key", "value"):
            return "some of these records name someone else as their owner"
        if not (trace.key or spot.says_tenant) and self._is_shared:
            return "it does not say which tenant's it is"
        return None

    def _is_in_doubt(self, sighting: Sighting, trace: Trace) -> bool:
        """Whether a row that hangs on a key may be someone else's."""
        if trace.key is None:
            return False
        if trace.in_owned or trace.key in self._live:
            return True
        # Once it is mapped it would be deleted, so it must be known from right after the delete.
        is_proven = is_strong(trace.key) or self._sought.known_rows.get(sighting.row or "")
        return sighting.spot.is_child and not is_proven

    def _scheme_uncached(self, value: str, where: tuple[str, str | None] | None) -> Scheme:
        peers = self._around.peers.get(where, ()) if where else ()
        return Scheme(Term(value), {*self._owners, *peers})

    def _hit(self, sighting: Sighting, trace: Trace) -> tuple[Hit, Lead]:
        spot, is_a_table = sighting.spot, sighting.spot.noun in PLACES
        stored, subject = trace.owner or (None, None)
        # The mapping may be right, and another's record merely about the subject.
        is_misread = trace.kind == "field" and is_a_table and not spot.is_child
        is_question = is_misread or trace.kind in ("owner", "name")
        is_question |= (is_disputed := self._is_in_doubt(sighting, trace))
        value = sendable(subject or stored) if stored else None
        hit = Hit(
            kind=trace.kind,
            outcome="unchecked" if is_question else "remaining",
            noun=spot.noun,
            place=sendable(spot.page if value else spot.place),  # all that one owner has is one hit
            field=sendable(trace.field) if trace.field and is_a_table else None,
            value=value,
            # A list of owners is other people's too.
            is_askable=bool(value and value == subject and not value.startswith("[")),
        )
        self._settle(hit, spot.place, [value, stored])
        lead = Lead(
            is_mapped=spot.is_mapped,
            is_child=spot.is_child,
            layout=trace.layout and sendable(trace.layout),
            is_usual=bool(trace.layout and value) and self._all_fit(trace.layout or ""),
            key=trace.key.column if trace.key else None,
            id_field=spot.id_field,
            tenant_field=spot.tenant_field and sendable(spot.tenant_field),
            source_field=spot.source_field and sendable(spot.source_field),
            is_reachable=trace.is_reachable and not is_disputed,
            obstacle=self._obstacle(sighting, trace),
        )
        return hit, lead

    def _settle(self, hit: Hit, place: str, owners: Collection[str | None] = ()) -> None:
        """Apply what the operator has said of it."""
        hit.summary = self._masked(hit.noun, hit.place)
        kept = next((each for each in self._around.retained if self._lies_in(place, each)), None)
        if any(each and self._sought.excludes(each) for each in owners):
            hit.outcome = "excluded"
        elif kept:
            hit.outcome, hit.reason = "retained", self._around.retained[kept]
            if hit.noun not in PLACES:
                hit.summary = self._masked(hit.noun, kept, is_config=True)
        elif not hit.value and hit.kind != "unreadable" and self._sought.excludes_place(hit):
            hit.outcome = "excluded"

    def _lies_in_uncached(self, place: str, pattern: str) -> bool:
        """A table, with or without its schema. Or a path or key, or any folder or prefix of it."""
        pattern = pattern.rstrip(SEPARATORS + "*") or pattern
        values = [value_of(each) for each in self._sought.names]
        spellings = {pattern, *(pattern.replace("{subject}", each) for each in values)}
        heads = {place, *(place[: at.start()] for at in re.finditer(f"[{SEPARATORS}]", place))}
        bare = place.replace('"', "").lower()
        return pattern.replace('"', "").lower() in (
            bare,
            f"public.{bare}",
        ) or not spellings.isdisjoint(heads)

    def _unread(self, unread: Collection[Unread]) -> Iterator[tuple[Hit, Lead]]:
        for each in dict.fromkeys(unread):
            if each.blocks:
                hit = Hit(kind="unreadable", outcome="unchecked", noun=each.noun, place="")
                hit.place, hit.reason = sendable(each.place), each.reason
                self._settle(hit, each.place)
                yield hit, Lead()

    def _no_such_owner(self, orphans: str | None) -> Iterator[tuple[Hit, Lead]]:
        """An empty read says nothing if it asked for an email where every owner is a UUID."""
        type_, trail = self._around.identifier, self._sought.trail
        is_found = self._sought.found or self._tally.own_entries
        if is_found or not self._subjects or (type_ in trail.lacks and not orphans):
            return
        theirs = {shape for each in self._subjects for shape in shapes_of(each)}
        if orphans:
            reason = orphans
        elif type_ in trail.misread or (type_ in trail.unsure and not self._tally.own):
            reason = trail.unsure[type_]
        elif not self._tally.own:
            reason = f"no id of the type {type_} was given"
        elif theirs.isdisjoint(shape for each in self._tally.own for shape in shapes_of(each)):
            reason = f"no id given looks like its owners, which are {_plural(theirs)}"
        else:
            return
        yield Hit(kind="shape", outcome="unchecked", noun="", place="", reason=reason), Lead()

    def _all_fit(self, template: str) -> bool:
        try:
            layout = Layout(template)
        except ValueError:
            return False
        return not self._sought.found and all(layout.owner(each)[1] for each in self._owners)

    @cached_property
    def _is_shared(self) -> bool:
        return self._around.is_shared_by(self._sought.tenant)

    @cached_property
    def _owners(self) -> dict[str, str]:
        return self._around.owners_in(self._sought.tenant)

    @cached_property
    def _subjects(self) -> set[str]:
        return set(self._owners.values())


def _plural(shapes: Collection[str]) -> str:
    return " and ".join(f"{each}s" for each in sorted(shapes))
