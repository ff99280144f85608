"""Which servers hold the keys, and whether reads of them can be trusted just now."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress

from redis.connection import SSLConnection
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import NoPermissionError, RedisError, ResponseError

from stores.contract import StoreError
from stores.redis.node import Node, decode, encode
from stores.rows import batches

REPLICA_PATIENCE_SECONDS = 10
_DOWN = "a node of the cluster is down"
_MOVING = "slots of the cluster are being moved"
_FINISHED_MIGRATIONS = (b"success", b"failed", b"cancelled")


class Topology:
    """A lone server, or every primary of the cluster that `seed` belongs to."""

    def __init__(self, seed: Node, stack: ExitStack) -> None:
        server = seed.info("server")
        mode = server.get("server_mode") or server.get("redis_mode")
        if mode == "sentinel":
            raise StoreError("the url names a sentinel; it must name the primary")
        self.is_cluster = mode == "cluster"
        self.primaries = [] if self.is_cluster else [seed]
        self._seed = seed
        self._unreachable = False
        if self.is_cluster:
            self._join(stack)
        elif seed.info("replication").get("role") != "master":
            raise StoreError("the url names a replica; it must name the primary")

    def doubts(self) -> list[str]:
        """Asked after a read: why it may have missed keys."""
        if not self.is_cluster:
            return []
        doubts = [_DOWN] if self._unreachable else []
        for node in self.primaries:
            members = _members(node)
            if any({"fail", "fail?", "noaddr"} & set(_flags(each)) for each in members):
                doubts.append(_DOWN)
            # Only a node's own line shows its migrations.
            slots = _own_slots(members)
            if slots != self._slots[node] or "[" in "".join(slots) or _migrates_whole_slots(node):
                doubts.append(_MOVING)
        if not doubts and len(self._owners) < REDIS_CLUSTER_HASH_SLOTS:
            doubts.append("some slots of the cluster have no primary")
        return list(dict.fromkeys(doubts))

    def replicas(self) -> int:
        return sum(node.info("replication").get("connected_slaves", 0) for node in self.primaries)

    def replicas_catch_up(self) -> bool:
        """Whether every connected replica confirms all that its primary had done by now."""
        deadline = time.monotonic() + REPLICA_PATIENCE_SECONDS
        for node in self.primaries:
            goal = (info := node.info("replication")).get("master_repl_offset", 0)
            while any(
                info[f"slave{number}"]["offset"] < goal
                for number in range(info.get("connected_slaves", 0))
            ):
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.05)
                info = node.info("replication")
        return True

    def batches(self, keys: Iterable[str]) -> Iterator[list[bytes]]:
        """Groups of keys that one command may name together."""
        by_slot = defaultdict(list)
        for key in map(encode, keys):
            by_slot[key_slot(key) if self.is_cluster else 0].append(key)
        for together in by_slot.values():
            yield from batches(together, 1000)

    def owner(self, key: bytes) -> Node:
        return self._owners[key_slot(key)] if self.is_cluster else self._seed

    def _join(self, stack: ExitStack) -> None:
        self._slots: dict[Node, list[str]] = {}
        for member in _members(self._seed):
            if "master" in _flags(member):
                try:
                    node = stack.enter_context(closing(self._connect(member)))
                    self._slots[node] = _own_slots(_members(node))
                except NoPermissionError:
                    raise
                except RedisError:
                    self._unreachable = True
        self.primaries = list(self._slots)
        self._owners = {
            slot: node
            for node, spans in self._slots.items()
            for ends in (span.split("-") for span in spans if not span.startswith("["))
            for slot in range(int(ends[0]), int(ends[-1]) + 1)
        }

    def _connect(self, member: list[str]) -> Node:
        if "myself" in _flags(member):
            return self._seed.but()
        address, _, rest = member[1].partition("@")
        host, _, port = address.rpartition(":")
        if not host or "path" in self._seed.options:
            raise RedisError("there is no address at which to reach it")
        if self._seed.options.get("connection_class") is SSLConnection:
            host = [*rest.split(","), ""][1] or host  # the name that its certificate has
        return self._seed.but(host=host, port=int(port))


def _members(node: Node) -> list[list[str]]:
    listing = decode(node.client.execute_command("CLUSTER", "NODES"))
    return [line.split() for line in listing.splitlines()]


def _flags(member: list[str]) -> list[str]:
    return member[2].split(",")


def _own_slots(members: list[list[str]]) -> list[str]:
    return next(each[8:] for each in members if "myself" in _flags(each))


def _migrates_whole_slots(node: Node) -> bool:
    """Valkey 9 can copy a slot in the background, and hides the copy from scans."""
    with suppress(ResponseError):  # other servers lack the command
        jobs = node.client.execute_command("CLUSTER", "GETSLOTMIGRATIONS")
        return any(job[job.index(b"state") + 1] not in _FINISHED_MIGRATIONS for job in jobs)
    return False
