"""Scores how well texts answer a query, through a /rerank endpoint or a local cross-encoder."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from control.core.embedding.endpoint import Endpoint, in_order
from control.core.embedding.errors import ModelUnavailable, failures_of
from control.core.embedding.local import LocalModel
from control.core.settings.embedding import HttpRerankerSettings, LocalSettings, RerankerSettings


class Reranker(ABC):
    """Safe to share between threads."""

    @abstractmethod
    def load(self) -> None:
        """Do now what the first call would have to. Raises SetupError."""

    @abstractmethod
    def close(self) -> None: ...

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        """One score for each text, higher for better, on the model's own scale."""
        if not texts:
            return []
        with failures_of("reranker"):
            scores = self._scores(query, list(texts))
            if len(scores) != len(texts) or not all(map(math.isfinite, scores)):
                raise ModelUnavailable("The reranker did not give one finite score for each text.")
            return [float(score) for score in scores]

    @abstractmethod
    def _scores(self, query: str, texts: list[str]) -> list[Any]: ...


class _HttpReranker(Reranker):
    def __init__(self, settings: HttpRerankerSettings) -> None:
        self._endpoint = Endpoint(settings, "/rerank", "reranker")

    def load(self) -> None:
        """Makes no call, so that the service starts while the endpoint is down."""

    def close(self) -> None:
        self._endpoint.close()

    def _scores(self, query: str, texts: list[str]) -> list[Any]:
        cut = self._endpoint.cut
        documents = [cut(text) for text in texts]
        answer = self._endpoint.post(query=cut(query), documents=documents, top_n=len(texts))
        # Results come best first, so one without an index cannot be placed.
        if not all("index" in result for result in answer["results"]):
            raise ModelUnavailable("The reranker gave a score without an index.")
        return in_order(answer["results"], "relevance_score")


class _LocalReranker(Reranker):
    def __init__(self, settings: LocalSettings, base: Path) -> None:
        def family() -> Any:
            from fastembed.rerank.cross_encoder import TextCrossEncoder

            return TextCrossEncoder

        self._model = LocalModel(settings, base, family)

    def load(self) -> None:
        self._model.get()

    def close(self) -> None:
        """Holds no connection."""

    def _scores(self, query: str, texts: list[str]) -> list[Any]:
        return list(self._model.get().rerank(query, texts))


def open_reranker(settings: RerankerSettings, base: Path) -> Reranker:
    """Touches neither the network nor the model. A relative path starts at `base`."""
    if isinstance(settings, HttpRerankerSettings):
        return _HttpReranker(settings)
    return _LocalReranker(settings, base)
