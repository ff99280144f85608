"""Whether the servers would let an erasure through, and what would keep bytes."""

from redis.exceptions import ClusterDownError, MovedError, ResponseError

from stores.contract import Check
from stores.redis import purge
from stores.redis.node import Node
from stores.redis.topology import Topology


def checks(topology: Topology, prefixes: list[str], *, purges: bool) -> list[Check]:
    found = [_delete(topology, prefixes), _purge(topology, purges=purges), _replicas(topology)]
    if doubts := topology.doubts():
        found.append(Check("cluster", "failed", f"Reads may miss keys: {'; '.join(doubts)}."))
    elif topology.is_cluster:
        found.append(Check("cluster", "ok", f"All {len(topology.primaries)} primaries answer."))
    if others := sorted({each for node in topology.primaries for each in node.other_databases()}):
        numbers = ", ".join(map(str, others))
        detail = f"Other databases have keys ({numbers}). They are searched, and not erased from."
        found.append(Check("databases", "warning", detail))
    return found


def _delete(topology: Topology, prefixes: list[str]) -> Check:
    for command in ("EXISTS", "UNLINK"):
        refusals = (node.refusal(command, each) for node in topology.primaries for each in prefixes)
        # A server sends a key to another node only once it has allowed the command.
        if any(each and not isinstance(each, MovedError | ClusterDownError) for each in refusals):
            return Check("delete", "failed", f"A trial {command} under the layout was refused.")
    return Check("delete", "ok", "Keys can be deleted.")


def _purge(topology: Topology, *, purges: bool) -> Check:
    if not purges:
        return Check("purge", "warning", "Without purge = true, the best verdict is deleted.")
    names, unreached = set[str](), set[str]()
    for node in topology.primaries:
        files, missed = purge.survey(node)
        names.update(file.name for file in files)
        unreached.update(missed)
        for file in files:
            if not _may_run(node, file.command):
                return Check("purge", "failed", f"The user may not run {file.command}.")
    if unreached:
        return Check("purge", "warning", f"Bytes may remain in {'; '.join(sorted(unreached))}.")
    if names:
        return Check("purge", "ok", f"A purge rewrites the {' and the '.join(sorted(names))}.")
    return Check("purge", "ok", "The server keeps no files.")


def _may_run(node: Node, command: str) -> bool:
    """A queued command is checked against the ACL, and is then thrown away."""
    connection = node.client.connection_pool.get_connection()
    try:
        for each in ("MULTI", command):
            connection.send_command(each)
            try:
                connection.read_response()
            except ResponseError:
                return each == "MULTI"  # without transactions there is no telling
        return True
    finally:
        connection.disconnect()
        node.client.connection_pool.release(connection)


def _replicas(topology: Topology) -> Check:
    if count := topology.replicas():
        detail = f"Deletes reach the replicas ({count}), but their files are not rewritten."
        return Check("replicas", "warning", detail)
    return Check("replicas", "ok", "No replica is connected.")
