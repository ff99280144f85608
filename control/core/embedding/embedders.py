"""Turns texts into unit vectors, through an OpenAI-compatible endpoint or a local model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from control.core.embedding.endpoint import Endpoint, in_order
from control.core.embedding.errors import ModelUnavailable, failures_of
from control.core.embedding.local import LocalModel
from control.core.settings.embedding import (
    EmbedderSettings,
    LocalEmbedderSettings,
    OpenAIEmbedderSettings,
)

__all__ = ["Embedder", "ModelUnavailable", "open_embedder"]

BATCH = 32  # the most that Text Embeddings Inference takes by default
_HARMLESS = "A trial."  # tells a model that is down from one that refuses a text

Vectors = NDArray[np.float32]


class Embedder(ABC):
    """Safe to share between threads."""

    name: str  # vectors can be compared only if they were made under the same name
    min_similarity: float  # the least cosine that counts as a match

    @abstractmethod
    def load(self) -> None:
        """Do now what the first call would have to. Raises SetupError."""

    @abstractmethod
    def close(self) -> None: ...

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row for each text. Raises ModelUnavailable."""
        if not texts:
            return np.empty((0, 0), np.float32)
        batches = (list(texts[at : at + BATCH]) for at in range(0, len(texts), BATCH))
        with failures_of("embedder"):
            return np.concatenate([_unit(self._texts(batch), len(batch)) for batch in batches])

    def embed_each(self, texts: Sequence[str]) -> list[Vectors | None]:
        """None for a text that the model refuses. Raises ModelUnavailable if it is down."""
        try:
            return list(self.embed(texts))
        except ModelUnavailable:
            if len(texts) == 1:
                return [None]
        self.embed([_HARMLESS])
        half = len(texts) // 2
        return self.embed_each(texts[:half]) + self.embed_each(texts[half:])

    def embed_query(self, text: str) -> Vectors:
        """One vector. Some models embed a question differently from what answers it."""
        with failures_of("embedder"):
            return _unit(self._query(text), 1).ravel()

    @abstractmethod
    def _texts(self, texts: list[str]) -> list[Any]: ...

    def _query(self, text: str) -> list[Any]:
        return self._texts([text])


def _unit(rows: list[Any], count: int) -> Vectors:
    vectors = np.array(rows)
    if vectors.ndim != 2 or len(vectors) != count or vectors.dtype.kind not in "fi":
        raise ModelUnavailable("The embedder did not give one vector of numbers for each text.")
    with np.errstate(over="ignore"):
        lengths = np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise ModelUnavailable("The embedder gave a vector that is zero or not finite.")
    return np.asarray(vectors / lengths, np.float32)


class _OpenAIEmbedder(Embedder):
    def __init__(self, settings: OpenAIEmbedderSettings) -> None:
        self._endpoint = Endpoint(settings, "/embeddings", "embedder")
        self._size = settings.dimensions
        self.name = f"{settings.model}@{self._size}" if self._size else settings.model
        self.min_similarity = settings.min_similarity

    def load(self) -> None:
        """Makes no call, so that the service starts while the endpoint is down."""

    def close(self) -> None:
        self._endpoint.close()

    def _texts(self, texts: list[str]) -> list[Any]:
        options = {"dimensions": self._size} if self._size else {}
        answer = self._endpoint.post(input=[self._endpoint.cut(text) for text in texts], **options)
        rows = in_order(answer["data"], "embedding")
        if self._size and any(len(row) != self._size for row in rows):
            raise ModelUnavailable("The embedder's vectors do not have the configured dimensions.")
        return rows


class _LocalEmbedder(Embedder):
    def __init__(self, settings: LocalEmbedderSettings, base: Path) -> None:
        def family() -> Any:
            from fastembed import TextEmbedding

            return TextEmbedding

        def custom() -> dict[str, Any]:
            # fastembed only lists `dim`; the vectors' size comes from the model.
            pooling = (settings.pooling or "mean").upper()
            return {"pooling": pooling, "normalization": False, "dim": 0}

        self._model = LocalModel(settings, base, family, custom, settings.pooling)
        self.name = self._model.name
        self.min_similarity = settings.min_similarity

    def load(self) -> None:
        self._model.get()

    def close(self) -> None:
        """Holds no connection."""

    def _texts(self, texts: list[str]) -> list[Any]:
        return list(self._model.get().passage_embed(texts))

    def _query(self, text: str) -> list[Any]:
        return list(self._model.get().query_embed(text))


def open_embedder(settings: EmbedderSettings, base: Path) -> Embedder:
    """Touches neither the network nor the model. A relative path starts at `base`."""
    if isinstance(settings, OpenAIEmbedderSettings):
        return _OpenAIEmbedder(settings)
    return _LocalEmbedder(settings, base)
