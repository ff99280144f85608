"""After the pass: which sightings stand, and what they come to. No I/O."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

from erase.crosscheck.hits import Hit, Lead, Outcome
from erase.crosscheck.keys import is_strong
from erase.crosscheck.naming import is_nobody
from erase.crosscheck.sought import PLACES, Key, Sighting, Spot, Surroundings, Trace
from erase.crosscheck.tally import Tally
from erase.crosscheck.terms import SEPARATORS, Term, is_shared, shapes_of
from stores.identifiers import EMAIL_PATTERN, UUID_PATTERN, value_of
from stores.layout import Layout
from stores.pages import Unread

_PERSONAL = re.compile(rf"{EMAIL_PATTERN.pattern}|{UUID_PATTERN.pattern}|\d{{5,}}")


@dataclass
class Conclusion:
    hits: list[tuple[Hit, Lead]] = field(default_factory=list)
    # The rows that a key led to, by digest, each with that key.
    rows: dict[str, Key] = field(default_factory=dict)
    proven_keys: set[Key] = field(default_factory=set)  # what hangs on them may be deleted


class Concluder:
    def __init__(
        self,
        tally: Tally,
        around: Surroundings,
        *,
        live_elsewhere: Collection[str] = (),
        copied: Collection[bytes] = (),
    ) -> None:
        """`live_elsewhere` are keys that a live record of another store has, and `copied` the
        texts that no live record here has."""
        self._tally, self._sought, self._around = tally, tally.sought, around
        self._live_elsewhere, self._copied = live_elsewhere, copied
        self._is_scheme = cache(self._is_scheme_uncached)

    def conclude(self, unread: Collection[Unread]) -> Conclusion:
        done, grouped = Conclusion(), dict[object, tuple[Hit, Lead]]()
        unproven = set[Key]()
        for sighting, count in self._tally.sightings.items():
            if self._is_anothers(sighting.spot):
                continue
            standing = [each for each in sighting.traces if self._stands(sighting, each)]
            if not standing:
                continue
            trace = min(standing, key=lambda each: self._is_in_doubt(sighting, each))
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
            grouped.setdefault(identity, (hit, lead))[0].records += count
        done.proven_keys -= unproven
        done.hits = [*grouped.values(), *self._unread(unread), *self._no_such_owner()]
        done.hits.sort(key=lambda each: (each[0].place, each[0].field or "", each[0].value or ""))
        return done

    def _is_anothers(self, spot: Spot) -> bool:
        return spot.tenant is not None and (
            spot.tenant in self._around.tenants or spot.tenant in self._around.owners
        )

    def _stands(self, sighting: Sighting, trace: Trace) -> bool:
        peers = self._around.peers.get((sighting.spot.page, trace.field), ())
        if trace.joined:
            return self._is_scheme(
                *trace.joined, trace.owner is None, sighting.spot.page, trace.field
            )
        if trace.if_no_owner_field:
            return self._subjects.isdisjoint(peers)
        if trace.text is not None:
            return trace.text in self._copied
        key = trace.key
        if key is None or sighting.row in self._sought.known_rows:
            return True
        if key not in self._tally.live_keys:
            is_shared_elsewhere = key.column is None and key.value in self._live_elsewhere
            return not (trace.in_owned or is_shared_elsewhere)
        # Someone else has the key too. What hung on it when the subject did may be either's.
        is_new_child = trace.in_owned and key in self._sought.unshared_ids
        return key in self._sought.fresh_keys and not (trace.names_another or is_new_child)

    def _is_in_doubt(self, sighting: Sighting, trace: Trace) -> bool:
        """Whether a row that hangs on a key may be someone else's."""
        if trace.key is None:
            return False
        if trace.in_owned or trace.key in self._tally.live_keys:
            return True
        # Once it is mapped it would be deleted, so it must be known from right after the delete.
        is_proven = is_strong(trace.key) or self._sought.known_rows.get(sighting.row or "")
        return sighting.spot.is_child and not is_proven

    def _is_scheme_uncached(
        self, value: str, affixes: tuple[str, str], with_peers: bool, page: str, name: str | None
    ) -> bool:
        peers = self._around.peers.get((page, name), ()) if with_peers else ()
        return is_shared(affixes, Term(value), {*self._owners, *peers})

    def _hit(self, sighting: Sighting, trace: Trace) -> tuple[Hit, Lead]:
        spot, is_a_table = sighting.spot, sighting.spot.noun in PLACES
        stored, subject = trace.owner or (None, None)
        # The mapping may be right, and another's record merely about the subject.
        is_misread = trace.kind == "field" and is_a_table and not spot.is_child
        is_question = is_misread or trace.kind in ("owner", "name")
        is_question |= (is_disputed := self._is_in_doubt(sighting, trace))
        value = _sendable(subject or stored) if stored else None
        # All that one owner has is one hit.
        place = spot.page if value else spot.place
        outcome, reason = self._outcome(place, spot.place, [value, stored], is_question)
        hit = Hit(
            kind=trace.kind,
            outcome=outcome,
            noun=spot.noun,
            place=_sendable(place),
            field=_sendable(trace.field) if trace.field and is_a_table else None,
            value=value,
            # A list of owners is other people's too.
            is_askable=bool(value and value == subject and not value.startswith("[")),
            reason=reason,
        )
        hit.summary = self._masked(hit.noun, hit.place)
        lead = Lead(
            is_mapped=spot.is_mapped,
            is_child=spot.is_child,
            layout=trace.layout and _sendable(trace.layout),
            is_usual=bool(trace.layout and value) and self._all_fit(trace.layout or ""),
            key=trace.key.column if trace.key else None,
            id_field=spot.id_field,
            tenant_field=spot.tenant_field,
            is_reachable=trace.is_reachable and not is_disputed,
        )
        return hit, lead

    def _outcome(
        self, place: str, exact: str, owners: list[str | None], is_question: bool
    ) -> tuple[Outcome, str | None]:
        if any(each and self._sought.excludes(each) for each in owners):
            return "excluded", None
        for pattern, reason in self._around.retained.items():
            if self._lies_in(exact, pattern):
                return "retained", reason
        if self._sought.excludes_place(_sendable(place)):
            return "excluded", None
        return "unchecked" if is_question else "remaining", None

    def _lies_in(self, place: str, pattern: str) -> bool:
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
                outcome, reason = self._outcome(each.place, each.place, [], True)
                hit = Hit(kind="unreadable", outcome=outcome, noun=each.noun, place="")
                hit.place, hit.reason = _sendable(each.place), reason or each.reason
                hit.summary = self._masked(each.noun, hit.place)
                yield hit, Lead()

    def _no_such_owner(self) -> Iterator[tuple[Hit, Lead]]:
        """An empty read says nothing if it asked for an email where every owner is a UUID."""
        if self._sought.found or self._tally.own_entries or not self._subjects:
            return
        theirs = {shape for each in self._subjects for shape in shapes_of(each)}
        if not self._tally.own:
            reason = f"no id of the type {self._around.identifier} was given"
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

    def _masked(self, noun: str, place: str) -> str:
        if place in (".", "*"):
            return "the store"
        for term in self._tally.terms:
            place = term.masked(place)
        if noun not in PLACES:  # a path or a key may name anyone
            parts = re.split(f"([{SEPARATORS}]|(?=\\.\\w+\\Z))", _PERSONAL.sub("*", place))
            for at, part in enumerate(parts):
                is_inner = 0 < at < len(parts) - 3 and part.isalnum() and not is_nobody(part)
                parts[at] = "*" if is_inner or part in self._everyone else part
            place = "".join(parts)
        return f"{noun} {place}".strip()

    @cached_property
    def _owners(self) -> dict[str, str]:
        return self._around.owners_in(self._sought.tenant)

    @cached_property
    def _subjects(self) -> set[str]:
        return set(self._owners.values())

    @cached_property
    def _everyone(self) -> set[str]:
        sampled = (each for owners in self._around.owners.values() for each in owners.values())
        return {each for each in sampled if not is_nobody(each)}


def _plural(shapes: Collection[str]) -> str:
    return " and ".join(f"{each}s" for each in sorted(shapes))


def _sendable(text: str) -> str:
    """File names and binary keys need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()
