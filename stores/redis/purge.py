"""Has a server write its files again from its live keys, and empty its logs of commands."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from redis.exceptions import ResponseError

from stores.contract import PurgePending
from stores.redis.node import Node

PATIENCE_SECONDS = 20.0
_BUSY = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")
_SETTINGS = ("save", "dir", "dbfilename", "appenddirname")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class File:
    name: str
    command: str
    status: str  # the fields of INFO with the outcome and the duration of its last rewrite
    duration: str


AOF = File(
    "append-only file", "BGREWRITEAOF", "aof_last_bgrewrite_status", "aof_last_rewrite_time_sec"
)
RDB = File("RDB snapshot", "BGSAVE", "rdb_last_bgsave_status", "rdb_last_bgsave_time_sec")


def purge(node: Node) -> list[str]:
    """Returns what was out of reach."""
    files, unreached = survey(node)
    unreached += _empty_logs(node)
    for file in files:
        if failure := _rewrite(node, file):
            unreached.append(f"the {file.name}, whose rewrite {failure}")
    return unreached


def survey(node: Node) -> tuple[list[File], list[str]]:
    """The files that the server is known to have, and those that it cannot be made to rewrite."""
    info = node.info("persistence")
    if "aof_enabled" not in info:
        return [], ["the server's files, of which it reports nothing"]
    files, unreached = [AOF] if info["aof_enabled"] else [], []
    try:
        # One at a time, which is all that Redis 6 takes.
        config = dict(pair for name in _SETTINGS for pair in node.client.config_get(name).items())
    except ResponseError:
        return files, ["any RDB snapshot, since the server refused CONFIG GET"]
    if "save" not in config:
        return files, ["any RDB snapshot, since the server hides its setting `save`"]
    # With snapshots off, one exists only if someone asked for it, or the server started from one.
    started_from_one = not info["aof_enabled"] and info.get("rdb_last_load_keys_loaded")
    if config["save"] or info.get("rdb_saves") or started_from_one:
        files.append(RDB)
    elif _lies_here(node, config, "dbfilename"):
        unreached.append("an RDB snapshot from before snapshots were turned off")
    if AOF not in files and (info.get("aof_rewrites") or _lies_here(node, config, "appenddirname")):
        unreached.append("an append-only file from before it was turned off")
    return files, unreached


def _lies_here(node: Node, config: dict[str, str], setting: str) -> bool:
    """A server does not report files that it no longer uses. A local one's folder can be seen."""
    if node.options.get("host", "localhost") in _LOOPBACK and {"dir", setting} <= config.keys():
        with suppress(OSError):
            return Path(config["dir"], config[setting]).exists()
    return False


def _empty_logs(node: Node) -> list[str]:
    """They hold whole commands, with keys and values. Only Valkey has those of large ones."""
    commands = [["SLOWLOG", "RESET"]]
    if not str(node.info("server").get("valkey_version", "7.")).startswith(("7.", "8.0.")):
        commands += [["COMMANDLOG", "RESET", log] for log in ("LARGE-REQUEST", "LARGE-REPLY")]
    try:
        for command in commands:
            node.client.execute_command(*command)
    except ResponseError:
        return ["the server's logs of slow and large commands, which it refused to reset"]
    return []


def _rewrite(node: Node, file: File) -> str | None:
    """Start a rewrite and see it end, since one that was running may predate the delete."""
    run = node.info("server").get("run_id")
    # A purge keeps no state between calls, so it asks the server how long the last rewrite took.
    patience = PATIENCE_SECONDS + 2 * max(0, node.info("persistence").get(file.duration, 0))
    deadline = time.monotonic() + patience
    while True:
        _once_idle(node, deadline, "the server is busy with an earlier rewrite of its files")
        began = node.info("server").get("server_time_usec", 0) // 1_000_000
        try:
            node.client.execute_command(file.command)
            break
        except ResponseError as error:
            lost_a_race = "in progress" in str(error) or "child process" in str(error)
            if not lost_a_race or time.monotonic() > deadline:
                return "the server refused"
            time.sleep(0.05)
    info = _once_idle(node, time.monotonic() + patience, f"the {file.name} is being rewritten")
    # A rewrite that was cancelled leaves the status of the one before it.
    finished = info["aof_enabled"] if file is AOF else info["rdb_last_save_time"] >= began
    if info[file.status] != "ok" or not finished or node.info("server").get("run_id") != run:
        return "failed"
    return None


def _once_idle(node: Node, deadline: float, reason: str) -> dict[str, Any]:
    while any(map((info := node.info("persistence")).get, _BUSY)):
        if time.monotonic() > deadline:
            raise PurgePending(reason, seconds=60)
        time.sleep(0.02)
    return info
