"""Reads and deletes documents in OpenSearch or Elasticsearch."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, product
from pathlib import Path

from stores import json_api
from stores.contract import Check, Person, Reading, Record, StoreError
from stores.coverage import Coverage
from stores.mapped import MappedStore
from stores.mapping_checks import SAMPLE_SIZE
from stores.opensearch import matching, preflight, purge
from stores.opensearch.cluster import Cluster, Json, error_type
from stores.opensearch.indices import Index, resolve
from stores.opensearch.settings import OpenSearchSettings
from stores.pages import Page, Unread
from stores.rows import Row, Where, as_text, batches, matches

# Most callers that give no filter want one document.
PAGE, UNFILTERED_PAGE = 1000, 250
DELETE_ROUNDS = 3
NOTHING = {"size": 0, "track_total_hits": False}


class OpenSearchStore(MappedStore):
    leftovers = "the index's segments and translog"

    def __init__(self, settings: OpenSearchSettings, base: Path) -> None:
        super().__init__(settings.fields, purges=settings.purge)
        self._settings = settings
        self._ca_file = base / settings.ca_file if settings.ca_file else None
        self._mapped = [f for f in self.fields.by_role().values() if f != matching.DOCUMENT_ID]
        self._owner = [f for f in self._mapped if f in (self.fields.subject, self.fields.tenant)]

    @contextmanager
    def _session(self) -> Iterator[None]:
        it = self._settings
        login = (it.user, it.password.get_secret_value()) if it.user and it.password else None
        headers = {"Authorization": f"ApiKey {it.api_key.get_secret_value()}"} if it.api_key else {}
        with json_api.client(it.url, self._ca_file, auth=login, headers=headers) as http:
            self._cluster = Cluster(http)
            self._indices = resolve(self._cluster, it.index)
            if not self.fields.tenant and any(index.narrowed for index in self._indices):
                # The alias may be all that keeps another tenant's subject of the same name apart.
                raise StoreError(
                    "an alias shows only a part of its index; map a tenant field or name the index"
                )
            for index, field in product(self._indices, self._owner):
                if problem := matching.why_unreadable(index, field):
                    raise StoreError(f"an index that matches {it.index} {problem}")
            for index in self._indices:  # a refresh would wait a minute for a lost shard
                self._cluster.call("POST", index.name, "_search", body=NOTHING)
            self._refresh()
            yield

    def _refresh(self) -> None:
        for index in self._indices:
            self._cluster.call("POST", index.name, "_refresh")

    def _select(self, where: Where, *, vectors: bool = False) -> Iterator[Row]:
        return (row for _, row in self._confirmed(where, whole=vectors or not where))

    def _confirmed(self, where: Where, *, whole: bool) -> Iterator[tuple[Json, Row]]:
        is_wanted = matches(where)
        for index in self._indices:
            for hit, row in self._candidates(index, where, whole=whole):
                if is_wanted(row):
                    yield hit, row

    def _candidates(self, index: Index, where: Where, *, whole: bool) -> Iterator[tuple[Json, Row]]:
        body = {
            "query": matching.narrowing(index, where),
            "size": index.page_size(PAGE if where else UNFILTERED_PAGE),
            "_source": whole or index.has_failures or self._mapped or True,
        }
        for hit in self._cluster.search(index.name, body, **index.search_options):
            document = matching.rejected_in(hit) if index.has_failures else hit
            yield hit, matching.row_of(document, self._mapped)

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        yield from self._inventory()
        for index in self._indices if (text := self.fields.text) else ():
            if problem := matching.why_unreadable(index, str(text)):
                raise StoreError(f"an index that matches {self._settings.index} {problem}")

    def _inventory(self) -> Iterator[Record]:
        return super()._scan(vectors=False)

    def _ids_are_unique(self) -> bool:
        # Only within a shard: routing can put one id into several.
        shards = sum(int(index.settings["index.number_of_shards"]) for index in self._indices)
        return self.fields.id == matching.DOCUMENT_ID and shards == 1

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        self._refresh()
        return self._survey_at_once(person, seen_before=bool(saved_ids), vectors=True)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        self._refresh()
        return super()._verify(person, saved_ids)

    def _list_owners(self, prefixes: Sequence[str]) -> Iterator[str]:
        owners = (row.text_of(self.fields.subject) for _, row in self._confirmed({}, whole=False))
        return (each for each in owners if each and each.startswith(tuple(prefixes)))

    def _coverage(self) -> Coverage:
        return Coverage(self._settings.url.rstrip("/"), (self._settings.index,), self.fields)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        yield from super()._read_pages(neighbours)
        for field in sorted({each for index in self._indices for each in matching.left_out(index)}):
            yield Unread("field", field, "it is left out of _source", blocks=False)

    def _unreadable(self) -> list[str]:
        """Each index for itself: in a pattern, one that is mapped well would cover for the rest."""
        doubts = [
            f"an index that matches {self._settings.index} has no {field} in any _source"
            for index, field in product(self._indices, self._owner)
            if not (index.has_failures or matching.is_own_field(index, field))
            and self._lacks(index, field)
        ]
        if count := sum(map(self._failures_without_an_owner, self._indices)):
            doubts.append(
                f"a data stream's failure store has documents ({count:,}) with no owner in"
                f" {self.fields.subject}, which may be the subject's"
            )
        return doubts

    def _failures_without_an_owner(self, index: Index) -> int:
        """A rejected document is malformed, or is as it was before an ingest pipeline."""
        rows = self._candidates(index, {}, whole=False) if index.has_failures else ()
        return sum(not any(_texts_in(row.values.get(self.fields.subject))) for _, row in rows)

    def _lacks(self, index: Index, field: str) -> bool:
        has_documents = False
        for _, row in islice(self._candidates(index, {}, whole=False), SAMPLE_SIZE):
            if field in row.values:
                return False
            has_documents = True
        return has_documents

    def _remove(self, where: Where) -> None:
        for _ in range(DELETE_ROUNDS):
            self._refresh()
            hits = (hit for hit, _ in self._confirmed(where, whole=False))
            failures = set[str]()
            for batch in batches(hits, PAGE):
                failures |= self._delete_hits(batch)
            self._refresh()
            if failures != {"version_conflict_engine_exception"}:
                break
        if failures:
            raise StoreError(f"the server kept some documents ({', '.join(sorted(failures))})")

    def _delete_hits(self, hits: list[Json]) -> set[str]:
        """Returns the kinds of failure. A document that changed since it was read is kept."""
        lines = []
        for hit in hits:
            target = {"_index": hit["_index"], "_id": hit["_id"]}
            target |= {"if_seq_no": hit["_seq_no"], "if_primary_term": hit["_primary_term"]}
            if "_routing" in hit:
                target["routing"] = hit["_routing"]
            lines.append(json.dumps({"delete": target}) + "\n")
        reply = self._cluster.call("POST", "_bulk", body="".join(lines))
        outcomes = (item["delete"] for item in reply["items"])
        return {error_type(each["error"]) for each in outcomes if "error" in each}

    def _check(self) -> list[Check]:
        return preflight.checks(self._cluster, self._indices, self._settings)

    def _purge(self) -> list[str]:
        with self._session():
            cluster, indices = self._cluster, self._indices
            purge.purge(cluster, indices, self._settings.wait_seconds)
            return [
                *purge.history(indices),
                *purge.absent_replicas(cluster, indices),
                *purge.snapshots(cluster, indices, self._settings.index),
            ]


def _texts_in(value: object) -> Iterator[str | None]:
    return map(as_text, value if isinstance(value, list) else [value])
