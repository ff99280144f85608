"""Makes Milvus Lite write its index files atomically while it runs in this process.

It writes them in place, and will not load a collection that has half of one. A purge makes it write
many, so a kill at that moment would lock the application out of its own records.
"""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from milvus_lite.index.protocol import VectorIndex
from milvus_lite.index.scalar import ScalarInvertedIndex

from stores import durable

_VECTOR_MODULES = ("brute_force", "faiss_hnsw", "faiss_hnsw_sq", "faiss_ivf_flat", "faiss_ivf_sq8")

Save = Callable[[Any, str], None]


def install() -> None:
    for name in _VECTOR_MODULES:
        import_module(f"milvus_lite.index.{name}")
    for kind in (*VectorIndex.__subclasses__(), ScalarInvertedIndex):
        kind.save = _atomically(kind.save)


def _atomically(save: Save) -> Save:
    def save_whole(index: Any, path: str) -> None:
        draft = Path(f"{path}.draft")  # the engine ignores it, and the next purge removes it
        save(index, str(draft))
        durable.replace(Path(path), draft=draft)

    return save_whole
