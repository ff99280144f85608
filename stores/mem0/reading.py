"""Finds all that mem0 holds of a person: memories, entities, earlier texts and raw messages."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from uuid import UUID

from stores.contract import MissingError, Person, Reading, Record
from stores.mem0 import posture
from stores.mem0.history import MESSAGE, VERSION, History
from stores.mem0.layout import Layout
from stores.pages import Column

ENTITY = "entity:"  # what its record's id starts with
ELSEWHERE = "a memory of the subject's has its history in a file that is not listed in histories"
# Starts a saved id that keeps that doubt after the memory is gone, until other files are listed.
_UNLISTED = "unlisted:"
HISTORY_SAMPLE = 50
# A saved id makes a store skip its mapping check. The memories have the same mapping, and pass it.
_NO_ENTITY = str(UUID(int=0))


def read(
    layout: Layout,
    histories: Sequence[History],
    person: Person,
    saved_ids: Collection[str],
    *,
    vectors: bool | None = None,
) -> Reading:
    """A survey if `vectors` is given. `more_ids` are the subject's memories, deleted or not."""
    saved = {id_ for id_ in saved_ids if not id_.startswith((ENTITY, MESSAGE, VERSION, _UNLISTED))}
    entities = _entities(layout, person, saved_ids)
    owners = {id_: owner for each in histories for id_, owner in each.owners().items()}
    noted = (id_ for id_, owner in owners.items() if owner in person.subjects)
    with (store := layout.memories).session():
        if vectors is None:
            reading = store.verify(person, saved)
        else:
            reading = store.survey(person, saved, vectors=vectors)
        own = {record.id: record for record in reading.by_owner}
        # Nothing else says that a deleted memory was the subject's.
        gone = {*saved, *noted, *links(layout, entities.by_owner)}
        gone.update(person.keys.get(Column(layout.name, "id"), ()))
        gone -= own.keys() | _ids(reading.by_id)
        if unread := gone - saved if vectors is None else gone:
            gone -= _ids(store.verify(Person(person.tenant, ()), unread).by_id)
        sample = _ids(islice(store.scan(vectors=False), HISTORY_SAMPLE))
    doubts = [*reading.doubts, *entities.doubts, *(d for each in histories for d in each.unknown)]
    if sample and without_history(histories, sample) == sample:
        doubts.append("the history file knows none of the memories, so it is not this mem0's")
    if layout.has_graph:
        doubts.append("mem0 is set up with a graph store, which is not read")
    records = [*reading.by_owner, *entities.by_owner]
    unlisted = _UNLISTED + str(sorted(map(str, layout.histories)))
    is_elsewhere = vectors is not None and bool(
        unlisted in saved_ids or without_history(histories, set(own))
    )
    doubts += [ELSEWHERE] * is_elsewhere
    owner = person.subjects[0] if person.subjects else None
    own |= {id_: Record(id_, owner) for id_ in gone}
    for history in histories:
        records += [*history.versions(own), *history.messages(person.subjects)]
    deleted = {id_ for each in histories for id_, is_gone in each.last_events().items() if is_gone}
    earlier = len(deleted - own.keys() - owners.keys())
    remarks = [reading.remark, posture.deleted_earlier(earlier) if earlier else None]
    return Reading(
        records,
        [*reading.by_id, *entities.by_id],
        doubts,
        reading.orphans,
        " ".join(filter(None, remarks)) or None,
        more_ids=[*own, *[unlisted] * is_elsewhere],
    )


def without_history(histories: Sequence[History], memory_ids: set[str]) -> set[str]:
    return memory_ids.difference(*(each.among(memory_ids) for each in histories))


def as_entity(layout: Layout, record: Record) -> Record:
    return replace(record, id=ENTITY + record.id, table=layout.entities_name)


def _entities(layout: Layout, person: Person, saved_ids: Collection[str]) -> Reading:
    saved = [id_.removeprefix(ENTITY) for id_ in saved_ids if id_.startswith(ENTITY)]
    with suppress(MissingError), (store := layout.entities).session():  # mem0 makes it late
        found = store.verify(person, saved or [_NO_ENTITY])
        by_owner, by_id = (
            [as_entity(layout, e) for e in some] for some in (found.by_owner, found.by_id)
        )
        return Reading(by_owner, by_id, found.doubts)
    return Reading([], [], [])


def links(layout: Layout, entities: Iterable[Record]) -> Iterator[str]:
    start = layout.key("linked_memory_ids[")
    for entity in entities:
        yield from (str(v) for name, v in (entity.fields or {}).items() if name.startswith(start))


def _ids(records: Iterable[Record]) -> set[str]:
    return {record.id for record in records}
