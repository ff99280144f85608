"""Splits long work, so that each transaction holds the write lock for some tens of milliseconds."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

PART_COST = 4000  # in rows of the term index, each of which takes about 10 µs to write

Item = TypeVar("Item")


def in_parts(items: Iterable[Item], cost: Callable[[Item], int]) -> Iterator[list[Item]]:
    """In order. An item that costs more than a part may has one to itself."""
    part: list[Item] = []
    spent = 0
    for item in items:
        price = cost(item)
        if part and spent + price > PART_COST:
            yield part
            part, spent = [], 0
        part.append(item)
        spent += price
    if part:
        yield part
