"""The rules for putting a record back that every kind of store shares."""

from collections.abc import Callable, Iterable

from stores.records import Image, Swap


class RefusedError(Exception):
    """One swap is not made, and the others still are. Its reason holds no personal data."""


def is_same(one: Image | None, other: Image | None) -> bool:
    return (one and one.content) == (other and other.content)


def is_due(swap: Swap, now: Image | None, changed: str) -> bool:
    """False if it is made already. Refuses it, for that reason, if the record has `changed`."""
    if is_same(now, swap.wanted):
        return False
    if not is_same(now, swap.expected):
        raise RefusedError(changed)
    return True


def refusals(swaps: Iterable[Swap], make: Callable[[Swap], None]) -> dict[str, str]:
    """Make each swap. Gives, by id, the reason for each that was refused."""
    refused = {}
    for swap in swaps:
        try:
            make(swap)
        except RefusedError as refusal:
            refused[swap.id] = str(refusal)
    return refused
