"""Checks exported events against checkpoints. It needs no database."""

from collections.abc import Iterable, Mapping
from typing import Any

import rfc8785

from audit import merkle
from audit.checkpoint import Checkpoint
from audit.merkle import Frontier, ProofError


def event_hash(event: Mapping[str, Any]) -> bytes:
    return merkle.leaf_hash(rfc8785.dumps(event))


def verify_entries(log: Iterable[bytes], *checkpoints: Checkpoint) -> None:
    """Raise unless the stored events, from the first, rebuild the tree of every checkpoint."""
    if not checkpoints:
        raise ProofError("there is no checkpoint to verify against")
    frontier, remaining = Frontier(), iter(log)
    for checkpoint in sorted(checkpoints, key=lambda each: each.size):
        while frontier.size < checkpoint.size:
            entry = next(remaining, None)
            if entry is None:
                raise ProofError(f"the log ends after {frontier.size} of {checkpoint.size} events")
            frontier.append(merkle.leaf_hash(entry))
        if frontier.root() != checkpoint.root:
            raise ProofError(f"the first {checkpoint.size} events do not match their checkpoint")
