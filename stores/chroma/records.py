"""A Chroma record, whether from a folder or from a server."""

from collections.abc import Sequence

import numpy

from stores.points import Json, Point, PointStore, packed, row_of

DOCUMENT = "document"  # in a mapping, the record's document


def point_of(
    id_: str, document: str | None, uri: str | None, metadata: Json, vectors: Sequence[bytes]
) -> Point:
    """The first of `vectors` is the record's embedding. Others are how an index spells it."""
    payload = dict(sorted(metadata.items()))  # a server gives them in any order
    for name, value in ((DOCUMENT, document), ("uri", uri)):
        if value is not None:
            payload |= {f"metadata.{name}": payload[name]} if name in payload else {}
            payload[name] = value
    embedding = numpy.frombuffer(vectors[0], "<f4").tolist() if vectors else None
    whole = {"id": id_, "document": document, "uri": uri, "metadata": metadata}
    return Point(row_of(id_, payload, vectors), {**whole, "embedding": embedding})


class ChromaStore(PointStore):
    def _restored(self, whole: Json) -> Point:
        vectors = [packed(whole["embedding"])] if whole["embedding"] else []
        return point_of(whole["id"], whole["document"], whole["uri"], whole["metadata"], vectors)

    def _is_same(self, one: Json, other: Json) -> bool:
        """A cosine index gives a vector back a little rounded, anew each time that it is put in."""
        first, second = (each["embedding"] or [] for each in (one, other))
        return {**one, "embedding": len(first)} == {
            **other,
            "embedding": len(second),
        } and numpy.allclose(first, second, rtol=1e-5, atol=0)
