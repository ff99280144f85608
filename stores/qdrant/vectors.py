from collections.abc import Iterator
from typing import Any

from stores.points import packed


def names(vector: Any) -> list[str]:
    return list(vector) if isinstance(vector, dict) else []


def dense(vector: Any) -> Iterator[bytes]:
    """A point's dense vectors: one, several by name, or several under one name."""
    if isinstance(vector, dict) and "indices" not in vector:
        for each in vector.values():
            yield from dense(each)
    elif isinstance(vector, list) and vector:
        yield from map(packed, vector if isinstance(vector[0], list) else [vector])
