"""What a preflight, and so each audit, says of how a mem0 is set up."""

import stat
from collections.abc import Iterator, Sequence
from itertools import islice

from stores.contract import Check, Record
from stores.mem0.history import History, Ownerless
from stores.mem0.layout import Layout
from stores.points import PointStore

SAMPLE_SIZE = 1000


def keyword_search(layout: Layout, sample: Sequence[Record]) -> Check:
    """mem0 falls back on vectors alone, and says so only in its log."""
    if layout.provider == "chroma":
        return Check("bm25", "warning", "On Chroma, mem0 searches without BM25.")
    if isinstance(layout.memories, PointStore):
        names = islice(layout.memories.vector_names(), len(sample))
        missing, remedy = sum("bm25" not in each for each in names), "mem0 needs fastembed for it"
    else:
        field = "text" if layout.provider == "milvus" else layout.key("text_lemmatized")
        missing = sum(field not in (record.fields or {}) for record in sample)
        remedy = "They are from an older mem0"
    if missing:
        detail = f"BM25 cannot find {missing:,} of {len(sample):,} memories read. {remedy}."
        return Check("bm25", "warning", detail)
    return Check("bm25", "ok", "Each memory that was read is indexed for BM25.")


def of_memories(layout: Layout, sample: Sequence[Record], without_history: int) -> Iterator[Check]:
    read = f"of {len(sample):,} memories read"
    if nobodys := sum(record.subject is None for record in sample):
        yield Check("owners", "warning", f"No erasure can find {nobodys:,} {read}: no user_id.")
    if without_history:
        detail = f"{without_history:,} {read} have no history here. List each file in histories."
        yield Check("histories", "warning", detail)
    if layout.is_in_default_folder:
        detail = "The vector store is in mem0's default folder under /tmp, which others can reach."
        yield Check("location", "warning", detail)


def of_history(history: History, ownerless: Ownerless) -> Iterator[Check]:
    if ownerless.deleted:
        yield Check("versions", "warning", deleted_earlier(len(ownerless.deleted)))
    if ownerless.unexplained:
        detail = (
            f"The history knows {memories(len(ownerless.unexplained))} that the vector store does "
            "not. If another mem0 shares the file, an erasure takes that one's messages too."
        )
        yield Check("versions", "warning", detail)
    modes = (each.stat().st_mode for each in history.path.parents)
    if history.path.stat().st_mode & stat.S_IROTH and all(mode & stat.S_IXOTH for mode in modes):
        detail = "Every user of the machine can read the history file, with its raw messages."
        yield Check("permissions", "warning", detail)


def deleted_earlier(count: int) -> str:
    return (
        f"The history keeps the text of {memories(count)} deleted earlier, and not whose it is. "
        'With blank_ownerless_history = "deleted", an erasure blanks it, unless there is a hold.'
    )


def memories(count: int) -> str:
    return f"{count:,} {'memory' if count == 1 else 'memories'}"
