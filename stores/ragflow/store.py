"""What one key reaches in RAGFlow: documents, sessions and memories."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from stores import json_api
from stores.contract import ANYONES, Check, Person, Reading, Record, Store, StoreError
from stores.coverage import Coverage
from stores.json_api import NotFoundError, record_of
from stores.naming import NamedCoverage
from stores.pages import Page, Unread
from stores.ragflow.api import Api, Json
from stores.ragflow.pages import Pages
from stores.ragflow.settings import RagflowSettings
from stores.ragflow.things import FILE, SUMMARIES, Namings, Thing, citing, summaries_of, things

_CITED = "With delete_citing_sessions = true, an erasure deletes those, unless there is a hold."
_SOFT = "The API only marks a shared memory's messages as forgotten: attach its index as well."


class RagflowStore(Store):
    leftovers = (
        "the search engine, Redis, MySQL's binary log, and object storage if a dataset was deleted"
        " whole"
    )

    def __init__(self, settings: RagflowSettings, base: Path) -> None:
        self._settings, self._base = settings, base
        self._saved_ids: dict[tuple[str, ...], Collection[str]] = {}

    @contextmanager
    def _session(self) -> Iterator[None]:
        with json_api.connect(self._settings, self._base, *json_api.BEARER) as api:
            self._api = Api(api)
            yield

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        self._saved_ids[person.subjects] = saved_ids
        every = list(self._things())
        reading = self._read(every, person, saved_ids)
        if self._deletes_citing(person):
            reading = replace(
                reading, orphans={}, remark=_SOFT if _is_soft(every, person) else None
            )
        reading = replace(reading, by_owner=self._with_pointers(reading.by_owner, every))
        return SUMMARIES.saved_by(FILE.saved_by(reading, self._coverage()), self._coverage())

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        return self._read(list(self._things()), person, saved_ids)

    def _read(self, every: list[Thing], person: Person, saved_ids: Collection[str]) -> Reading:
        own = [each for each in every if each.subject in person.subjects]
        records = list(map(self._record, own))
        # An extracted message is listed only under its source, which may have gone before it.
        for id_ in set(saved_ids) - {each.id for each in records}:
            with suppress(NotFoundError):
                if (message := id_.removeprefix("message:")) != id_:
                    records.append(Record(id_, text=self._api.content_of(message)))
        cited_in = citing(every, own, saved_ids)
        saved = set(saved_ids) - {each.id for each in records}
        return Reading(
            records,
            [self._record(each) for each in every if each.record_id in saved],
            self._unknown_owners(every) + ([] if own or saved_ids else self._blindness(every)),
            orphans={"other people's sessions": len(cited_in)} if cited_in else {},
            remark=" ".join([_SOFT] * _is_soft(every, person) + [_CITED] * bool(cited_in)) or None,
        )

    def _with_pointers(self, records: list[Record], every: list[Thing]) -> list[Record]:
        files = [each for _, each in self._api.files()] if records else []
        linked = {to["document_id"]: each["id"] for each in files for to in each["kbs_info"]}
        built = {each.id: summaries_of(each) for each in every if each.kind == "dataset"}
        documents = {each.record_id: each for each in every if each.kind == "document"}

        def pointing(record: Record) -> Record:
            if document := documents.get(record.id):
                if file := linked.get(document.id):
                    record = FILE.on(record, file)
                if summaries := built[document.path[1]]:
                    record = SUMMARIES.on(record, summaries)
            return record

        return list(map(pointing, records))

    def _deletes_citing(self, person: Person) -> bool:
        return self._settings.delete_citing_sessions and not person.is_held(ANYONES)

    def _delete(self, person: Person) -> None:
        every = list(self._things())
        doomed = [each for each in every if each.subject in person.subjects]
        if self._deletes_citing(person):
            doomed += citing(every, doomed, self._saved_ids.get(person.subjects, ()))
        self._remove(doomed)

    def _delete_tenant(self, tenant: str) -> None:
        self._remove(list(self._things()))
        self._api.delete(("files",), [each["id"] for _, each in self._api.files()])

    def _remove(self, doomed: list[Thing]) -> None:
        """A dataset's own delete leaves its documents' files in object storage."""
        lists = defaultdict[tuple[str, ...], list[str]](list)
        sessions = defaultdict[tuple[str, ...], list[str]](list)
        for kind, batches in (("document", lists), ("dataset", lists), ("session", sessions)):
            for each in (each for each in doomed if each.kind == kind):
                batches[each.path].append(each.id)
        for path, ids in lists.items():
            self._api.delete(path, ids)
        memories = {each.id for each in doomed if each.kind == "memory"}
        for each in doomed:
            if each.kind == "memory":
                self._api.call("DELETE", "memories", each.id)
            elif each.kind == "message" and each.path[1] not in memories:
                self._api.call("DELETE", "messages", each.id)
        refusal = None
        for path, ids in sessions.items():
            try:
                self._api.delete(path, ids)
            except StoreError as error:  # a teammate's agent is listed, but only its owner deletes
                refusal = error
        if refusal:
            raise refusal

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        content = (each for each in self._things() if each.kind not in ("dataset", "memory"))
        return (self._record(each) for each in content if each.subject or each.kind != "document")

    def _scan_common(self) -> Iterator[Record]:
        shared = (each for each in self._things() if each.kind == "document" and not each.subject)
        return (replace(self._record(each), is_common=True) for each in shared)

    def _inventory(self) -> Iterator[Record]:
        yield from (Record(each.record_id, each.subject) for each in self._things())
        yield from (Record(f"file:{each['id']}") for _, each in self._api.files())

    def _check(self) -> list[Check]:
        checks = [Check("delete", "warning", "Whether the key may delete cannot be tried.")]
        if any(each.kind == "memory" and not each.subject for each in self._things()):
            checks.append(Check("shared", "warning", _SOFT))
        return checks

    def _coverage(self) -> Coverage:
        return NamedCoverage(json_api.site_of(self._settings), namings=Namings.of(self._settings))

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        with self._session():
            yield from Pages(self._api, self._settings, neighbours)

    def _things(self) -> Iterator[Thing]:
        return things(self._api, self._settings)

    def _record(self, thing: Thing) -> Record:
        item, text = thing.item, None
        if thing.kind == "document":
            text = self._api.text_of(thing.path, thing.id)
        elif thing.kind == "message":
            text = self._api.content_of(thing.id)
        elif thing.kind == "session":  # what it cites may be someone else's
            text = "\n".join(str(each.get("content")) for each in item.get("messages") or ())
            item = {name: item.get(name) for name in ("id", "name", "user_id", "create_date")}
        return record_of(thing.record_id, thing.subject, text, item)

    def _unknown_owners(self, every: list[Thing]) -> list[str]:
        """What may be the subject's, but is not deleted on a guess."""
        key, names = self._settings.subject_key, self._settings.common_datasets
        common = {each.id for each in every if each.kind == "dataset" and each.name in names}
        counts = Counter[str]()
        for each in (each for each in every if not each.subject):
            is_bare = each.kind == "document" and not each.item.get("meta_fields")
            if each.kind == "session" and _was_used(each.item):
                counts["there are sessions with no owner, in their user_id or their name"] += 1
            elif each.kind == "message":
                counts["a shared memory has messages with no owner"] += 1
            elif key and is_bare and each.path[1] not in common:
                counts[
                    "documents outside common_datasets show no metadata, as they also do when"
                    " the server's search for it fails"
                ] += 1
        return [f"{doubt} ({count:,})" for doubt, count in counts.items()]

    def _blindness(self, every: list[Thing]) -> list[str]:
        if every and not any(each.subject for each in every):
            return ["nothing that the key reaches has an owner"]
        named = Namings.of(self._settings)
        return [
            doubt
            for naming in (named.dataset, named.memory)
            if naming.template
            for doubt in naming.blindness([e.name for e in every if e.kind == naming.noun])
        ]


def _is_soft(every: list[Thing], person: Person) -> bool:
    """Whether the subject has messages in a memory that is shared."""
    own = [each for each in every if each.subject in person.subjects]
    memories = {each.id for each in own if each.kind == "memory"}
    return any(each.kind == "message" and each.path[1] not in memories for each in own)


def _was_used(session: Json) -> bool:
    """A new one holds only the assistant's greeting."""
    return [each.get("role") for each in session.get("messages") or ()] not in ([], ["assistant"])
