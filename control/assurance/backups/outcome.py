"""What a replay of the journal may do, and what it did."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto


@dataclass
class Replayed:
    entries: Counter[str] = field(default_factory=Counter)
    lost_keys: int = 0  # that the key store should have, and whose rows were deleted
    held: list[str] = field(default_factory=list)  # tenants whose holds may cover those rows


class Drop(Enum):
    """Which rows whose key is lost may be deleted. The key may yet be found."""

    NONE = auto()
    UNHELD = auto()
    ALL = auto()  # a backup keeps them


STAND_IN = "-lost"  # ends the id of a case that stands in for one that a restore lost
