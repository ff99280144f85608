"""What a detector reports."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["instruction", "secret", "pii"]


@dataclass(frozen=True, order=True)
class Finding:
    """`start` and `end` count characters of the text as it was sent."""

    start: int
    end: int
    kind: Kind
    type: str
