"""A write before the tenant's lock is taken."""

from dataclasses import dataclass
from typing import Self

from control.memory.ledger import fingerprints, term_index
from control.memory.memories import gate
from control.memory.schemas.memories import Write
from control.memory.words.likeness import Reading
from control.rules.policy.rulings import Policy
from policies.screening import Screened


@dataclass(frozen=True)
class Submission:
    write: Write
    external: bool = False  # the application keeps the memory in a store of its own
    memory_id: str | None = None  # the memory to revise, if it is not found by its key
    if_match: str | None = None


@dataclass(frozen=True)
class Draft:
    """What follows from a write's own words. It needs no transaction, and may be used again."""

    screened: Screened
    labels: dict[str, float]
    reading: Reading
    indexed: term_index.IndexTerms
    said: bytes

    @classmethod
    def of(cls, policy: Policy, submission: Submission) -> Self:
        write = submission.write
        screened = gate.screen(policy, write)
        confidences = (label.confidence for label in write.labels or [])
        labels = dict(zip(screened.labels, confidences, strict=True))
        reading = Reading(screened.text)
        indexed = term_index.terms_in(reading, labels, searchable=not submission.external)
        kind = [write.bank, write.purpose, write.category, write.type, submission.external]
        said = fingerprints.said(screened.text, write.key, screened.metadata, labels, kind)
        return cls(screened, labels, reading, indexed, said)
