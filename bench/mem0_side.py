"""mem0's side of `bench.peer`. It runs in an environment of its own, and imports nothing of ours.

Each line of input names a method of mem0's `Memory`, with its arguments. Each line of output says
how long that took, so the pipe is not timed.
"""

import json
import sys
import time
from pathlib import Path

from mem0 import Memory  # type: ignore[import-not-found]


class KnownVectors:
    def __init__(self, vectors: dict[str, list[float]]) -> None:
        self._vectors = vectors

    def embed(self, text: str, *_: object) -> list[float]:
        return self._vectors[text]


def main(folder: Path) -> None:
    vectors = json.loads((folder / "vectors.json").read_text())
    size = len(next(iter(vectors.values())))
    store = {"path": str(folder / "qdrant"), "embedding_model_dims": size}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "qdrant", "config": store},
            "history_db_path": str(folder / "history.db"),
        }
    )
    memory.embedding_model = KnownVectors(vectors)
    for line in sys.stdin:
        method, arguments = json.loads(line)
        started = time.perf_counter()
        answer = getattr(memory, method)(**arguments)
        seconds = time.perf_counter() - started
        texts = [each["memory"] for each in answer.get("results", [])]
        print(json.dumps([seconds, texts]), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
