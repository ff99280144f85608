"""Erases every key under a person's prefix, without reading its value."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from os.path import commonprefix
from pathlib import Path

from redis import exceptions

from stores.contract import Check, MisfitError, Person, Reading, Record, StoreError
from stores.coverage import Coverage
from stores.layout_store import LayoutStore
from stores.pages import Entry, Page, Unread, pages_of
from stores.redis import preflight, purge, values
from stores.redis.node import Node, address_of, decode, encode
from stores.redis.settings import KeyTypes, RedisSettings
from stores.redis.topology import Topology
from stores.rows import batches

_SAMPLE_SIZE, _SAMPLE_STEPS = 200, 50
_EXPLANATIONS = {
    exceptions.AuthenticationError: "the server refused the credentials",
    exceptions.BusyLoadingError: "the server is still loading its data",
    exceptions.ConnectionError: "the server could not be reached",
    exceptions.NoPermissionError: "the user's ACL forbids a command or a key that is needed",
    exceptions.ReadOnlyError: "the server is read-only",
    exceptions.ClusterDownError: "the cluster is down",
}


class RedisStore(LayoutStore):
    leftovers = "the append-only file, RDB snapshot and slow log of the server and its replicas"

    def __init__(self, settings: RedisSettings, base: Path) -> None:
        super().__init__(settings)
        self._url, self.purges = settings.url.get_secret_value(), settings.purge

    @contextmanager
    def _session(self) -> Iterator[None]:
        with ExitStack() as stack:
            self._topology = Topology(stack.enter_context(closing(Node.at(self._url))), stack)
            self._replicas_agree: bool | None = None
            yield

    def _keys(self, prefix: str = "") -> Iterator[str]:
        return (key for node in self._topology.primaries for key in node.keys(prefix))

    def _fits(self, fingerprint: KeyTypes) -> bool:
        is_seen = False
        for node in self._topology.primaries:
            keys = list(islice(node.keys(self._layout.start, _SAMPLE_STEPS), _SAMPLE_SIZE))
            pipeline = node.client.pipeline(transaction=False)
            for key in keys:
                pipeline.type(encode(key))
            for key, found in zip(keys, map(decode, pipeline.execute()), strict=True):
                ends = (each for end, each in fingerprint.endings.items() if key.endswith(end))
                expected = next(ends, fingerprint.type)
                if self._layout.owner(key)[1] and found not in (expected, "none"):
                    raise MisfitError(f"a key holds a {found} where a {expected} is expected")
                is_seen |= found == expected
        return is_seen

    def _find(self, person: Person) -> list[Record]:
        return self._records(self._keys_in(self._layout.prefixes(person)[0]))

    def _keys_in(self, prefixes: list[str]) -> Iterator[str]:
        if self._layout.is_whole:  # no scan is needed, which takes as long as the database is large
            return self._existing(prefixes)
        return (key for prefix in prefixes for key in self._keys(prefix))

    def _delete(self, person: Person) -> None:
        prefixes = self._layout.prefixes(person)[0]
        self._unlink(self._to_scan(prefixes), partial(self._layout.takes_in, set(prefixes)))

    def _to_scan(self, prefixes: list[str]) -> list[str]:
        """A person may have hundreds of sessions' keys, and each scan reads the whole database."""
        if not (self._layout.is_whole and prefixes):
            return prefixes
        return [commonprefix(prefixes)]  # noqa: RUF071

    def _delete_tenant(self, tenant: str) -> None:
        prefix, is_its = self._layout.of_tenant(tenant)
        self._unlink([prefix], is_its)

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        return self._verify(person, saved_ids)  # no other owner can have one of these keys

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        prefixes, doubts = self._layout.prefixes(person)
        doubts += self._topology.doubts() + self._hidden(prefixes) + self._lagging()
        own = set(self._keys_in(prefixes) if not (doubts and self._layout.is_whole) else ())
        by_id = own.intersection(saved_ids)
        if not doubts:
            by_id.update(self._existing(set(saved_ids) - own))
        elsewhere = self._in_other_databases(prefixes, doubts)
        remark = None
        if elsewhere:
            places = " and ".join(elsewhere)
            remark = f"Keys with the same prefix are in {places}; attach each as a store."
        if not (own or saved_ids or doubts):
            doubts = self._layout.blindness(person, self._keys())
            if elsewhere and not any(self._keys()):
                doubts.append("this database is empty, yet another has the subject's keys")
        return Reading(self._records(own), self._records(by_id), doubts, elsewhere, remark)

    def _purge(self) -> list[str]:
        with self._session():
            unreached = [each for node in self._topology.primaries for each in purge.purge(node)]
            unreached += [f"a node's files, since {doubt}" for doubt in self._topology.doubts()]
            if replicas := self._topology.replicas():
                unreached.append(f"the files and slow logs of the replicas ({replicas})")
            return unreached

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        for node, key in self._in_layout():
            if value := values.read(node.client, encode(key)):
                yield replace(self._record(key), text=value.text, strings=value.names)

    def _inventory(self) -> Iterator[Record]:
        yield from (self._record(key) for _, key in self._in_layout())
        if doubts := self._lagging():
            raise StoreError(doubts[0])

    def _in_layout(self) -> Iterator[tuple[Node, str]]:
        for node in self._topology.primaries:
            yield from ((node, key) for key in node.keys(self._layout.start))
        if doubts := self._topology.doubts():
            raise StoreError(doubts[0])

    def _coverage(self) -> Coverage:
        return Coverage(f"redis {address_of(self._url)}", layout=self._layout)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        is_ours = self._uncovered(neighbours)
        unread: list[Unread] = []

        def entries(node: Node) -> Iterator[Entry]:
            for keys in batches(filter(is_ours, node.keys(""))):
                yield from map(self._layout.entry, keys)
                for key, part in values.read_all(node.client, keys):
                    if isinstance(part, str):
                        unread.append(Unread("key", key, part))
                    else:
                        # What a key is called says what is in it, as with online_users.
                        name = re.sub(r"\A.*[^A-Za-z_]", "", key[-64:], flags=re.DOTALL)
                        yield self._layout.entry(key, {name: part[""]})

        with self._session():
            for node in self._topology.primaries:
                yield from pages_of("key", "*", entries(node), is_mapped=True)
            if doubts := self._topology.doubts():
                raise StoreError(doubts[0])
            if any(map(hides_keys, self._topology.primaries)):
                yield Unread("key", "*", "the user's ACL does not let it read every key")
        yield from unread

    def _check(self) -> list[Check]:
        return preflight.checks(
            self._topology, self._layout.unused_prefixes(self._tenants), purges=self.purges
        )

    def _explain(self, error: Exception) -> str:
        known = (text for kind, text in _EXPLANATIONS.items() if isinstance(error, kind))
        return next(known, None) or super()._explain(error)

    def _unlink(self, prefixes: Iterable[str], wanted: Callable[[str], bool]) -> None:
        """A refusal does not spare the other keys."""
        self._replicas_agree = None
        refusal = None
        for node in self._topology.primaries:
            keys = filter(wanted, (key for prefix in prefixes for key in node.keys(prefix)))
            for some in batches(keys, 5000):
                pipeline = node.client.pipeline(transaction=False)
                for batch in self._topology.batches(some):
                    pipeline.unlink(*batch)
                replies = pipeline.execute(raise_on_error=False)
                refusal = next((each for each in replies if isinstance(each, Exception)), refusal)
        if refusal:
            raise refusal
        if doubts := self._topology.doubts():
            raise StoreError(doubts[0])

    def _existing(self, keys: Iterable[str]) -> Iterator[str]:
        pipelines = {n: n.client.pipeline(transaction=False) for n in self._topology.primaries}
        asked: dict[Node, list[list[bytes]]] = {node: [] for node in pipelines}
        for batch in self._topology.batches(keys):
            node = self._topology.owner(batch[0])
            pipelines[node].exists(*batch)
            asked[node].append(batch)
        for node, sent in asked.items():
            for batch, count in zip(sent, pipelines[node].execute(), strict=True):
                if count:
                    yield from (decode(key) for key in batch if node.client.exists(key))

    def _hidden(self, prefixes: list[str]) -> list[str]:
        """Some servers leave out of a scan, without a word, the keys that a user may not read."""
        refusals = (
            n.refusal("EXISTS", each) for n in self._topology.primaries for each in prefixes
        )
        if any(isinstance(refusal, exceptions.NoPermissionError) for refusal in refusals):
            return ["the user's ACL does not let it read every key under the subject's prefix"]
        return []

    def _lagging(self) -> list[str]:
        if self._replicas_agree is None:
            self._replicas_agree = self._topology.replicas_catch_up()
        return [] if self._replicas_agree else ["a replica has not confirmed the latest changes"]

    def _in_other_databases(self, prefixes: list[str], doubts: list[str]) -> dict[str, int]:
        """They may be another application's, so they are counted and not touched."""
        counts: dict[str, int] = {}
        for node in self._topology.primaries:
            for number in node.other_databases():
                place = f"database {number}"
                try:
                    with closing(node.but(db=number)) as other:
                        keys = (key for each in self._to_scan(prefixes) for key in other.keys(each))
                        if found := {key for key in keys if self._layout.takes_in(prefixes, key)}:
                            counts[place] = counts.get(place, 0) + len(found)
                except exceptions.ResponseError:
                    doubts.append(f"{place} has keys, and could not be searched")
        return counts

    def _records(self, keys: Iterable[str]) -> list[Record]:
        return [self._record(key) for key in sorted(set(keys))]

    def _record(self, key: str) -> Record:
        tenant, subject = self._layout.owner(key)
        return Record(key, subject, tenant=tenant)


def hides_keys(node: Node) -> bool:
    return isinstance(node.refusal("EXISTS", ""), exceptions.NoPermissionError)
