"""The detectors, the policy evaluator and the models that a process shares. Each is loaded when it
is first needed, so a command pays only for what it uses."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from control.base.errors import SetupError
from control.base.outside import Answer, Dependency, Paused
from control.core.settings.config import Config
from control.core.settings.embedding import EmbedderSettings
from control.core.settings.indexes import IndexSettings
from policies.gate import Evaluator, PolicyError
from policies.instructions.classifier import Classifier, ClassifierError, OnnxClassifier
from policies.rules import SAVED, TenantRules

if TYPE_CHECKING:
    from control.core.embedding.embedders import Embedder
    from control.core.embedding.reranker import Reranker
    from control.core.vector_databases.backend import Backend
    from policies.pii.detector import PiiDetector
    from policies.screening import Screen


class Engines:
    def __init__(self, config: Config) -> None:
        settings, base = config.settings, config.base
        self._settings, self._base = settings, base
        self.finds_names = settings.gate.spacy_model is not None
        self.embedders: dict[str, Embedder] = {}  # by name: the configured one, and the next
        self.embedder = self._open(settings.embedder)
        self.next_embedder = self._open(settings.index.next_embedder if settings.index else None)
        if settings.index and not self.embedder:
            raise SetupError("index: needs an [embedder] block, which makes its vectors.")
        if self.next_embedder and len(self.embedders) == 1:
            raise SetupError("index.next_embedder: must be another model than [embedder].")
        self.index = _open_index(settings.index) if settings.index else None
        self.reranker: Reranker | None = None
        if settings.reranker:
            from control.core.embedding.reranker import open_reranker

            self.reranker = open_reranker(settings.reranker, base)
        self._models: list[Embedder | Reranker] = [
            each for each in (*self.embedders.values(), self.reranker) if each
        ]
        self.opa = settings.opa and Dependency("opa", settings.opa.pause_seconds, tolerance=2)
        self.for_rules = lru_cache(maxsize=256)(self._for_rules)

    @cached_property
    def evaluator(self) -> Evaluator:
        if opa := self._settings.opa:
            from policies.opa import OpaEvaluator

            token = opa.token.get_secret_value() if opa.token else None
            return OpaEvaluator(str(opa.url), token, opa.timeout_seconds)
        return _shipped_policy()

    def ask_policy(self, ask: Callable[[], Answer]) -> Answer:
        """Makes one of the evaluator's calls. Raises PolicyError."""
        if not (self.opa and self._settings.opa):
            return ask()
        try:
            return self.opa.call(ask, self._settings.opa.timeout_seconds)
        except (Paused, TimeoutError) as error:
            raise PolicyError("OPA does not answer") from error

    @property
    def detectors(self) -> list[str]:
        optional = {"names": self.finds_names, "classifier": self._settings.gate.classifier}
        return ["instructions", "secrets", "pii", *(name for name, on in optional.items() if on)]

    def load(self) -> None:
        """Load now all that a request could need."""
        try:
            self._pii.load()
        except ValueError as error:
            raise SetupError(f"gate.spacy_model: {error}") from None
        self.for_rules("{}")[1].inspect("A trial.", source_kind="user")
        _shipped_policy()
        for model in self._models:
            model.load()

    def close(self) -> None:
        for model in self._models:
            model.close()
        if self.index:
            self.index.close()

    def _open(self, settings: EmbedderSettings | None) -> Embedder | None:
        if settings is None:
            return None
        from control.core.embedding.embedders import open_embedder

        embedder = open_embedder(settings, self._base)
        return self.embedders.setdefault(embedder.name, embedder)

    def _for_rules(self, document: str) -> tuple[TenantRules, Screen]:
        from policies.screening import Screen

        rules = TenantRules.model_validate_json(document, context=SAVED)
        return rules, Screen(rules, self._pii, self._classifier)

    @cached_property
    def _pii(self) -> PiiDetector:
        from policies.pii.detector import PiiDetector

        model, base = self._settings.gate.spacy_model, self._base
        return PiiDetector(str(base / model) if model and (base / model).is_dir() else model)

    @cached_property
    def _classifier(self) -> Classifier | None:
        if (named := self._settings.gate.classifier) is None:
            return None
        try:
            return OnnxClassifier(self._base / named.path, named.label, named.threshold)
        except ClassifierError as error:
            raise SetupError(str(error)) from None


def _shipped_policy() -> Evaluator:
    from policies.wasm import shipped_policy

    return shipped_policy()


def _open_index(settings: IndexSettings) -> Backend:
    """Connects to nothing yet."""
    if settings.kind == "milvus":
        from control.core.vector_databases.milvus import Milvus

        return Milvus(settings)
    from control.core.vector_databases.pgvector import Pgvector

    return Pgvector(settings)
