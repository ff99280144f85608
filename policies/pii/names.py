"""Names and places, from a spaCy model that the operator installed."""

import re
import threading
from collections.abc import Iterator

import spacy
from presidio_analyzer.nlp_engine import SpacyNlpEngine
from presidio_analyzer.predefined_recognizers import SpacyRecognizer

from policies.redaction.reading import PLACEHOLDER, EditedText

_TYPES = ["PERSON", "LOCATION"]
_UNUSED = ["attribute_ruler", "lemmatizer", "morphologizer", "parser", "senter", "tagger"]
_WINDOW, _MARGIN = 4000, 200
# Placeholders are no names, and spaCy's tokenizer is slow on long runs without a space.
_NOT_PROSE = re.compile(rf"{PLACEHOLDER}|[\"{{}}\[\]\\=|]")
_LONG_RUN = re.compile(r"\S{60,}")
_NO_LETTERS = re.compile(r"[\W\d_]{8,}")


class NameFinder:
    def __init__(self, model: str) -> None:
        # The engine's own `load` would download a model that is missing.
        try:
            pipeline = spacy.load(model, exclude=_UNUSED)
        except Exception as error:
            raise ValueError(
                f"the spaCy model {model!r} is neither an installed model nor a model's folder"
            ) from error
        if not pipeline.has_pipe("ner") and not pipeline.has_pipe("entity_ruler"):
            raise ValueError(f"the spaCy model {model!r} does not recognize entities")
        self._engine = SpacyNlpEngine(models=[{"lang_code": "en", "model_name": model}])
        self._engine.nlp = {"en": pipeline}  # type: ignore[assignment]
        self._pipeline = pipeline
        self._recognizer = SpacyRecognizer(supported_entities=_TYPES)
        self._lock = threading.Lock()

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        prose = _prose(text)
        for start, end, name in self._entities(prose.text):
            yield *prose.in_source(start, end), name

    def _entities(self, text: str) -> Iterator[tuple[int, int, str]]:
        for core in range(0, len(text), _WINDOW):
            offset = max(0, core - _MARGIN)
            window = text[offset : core + _WINDOW + _MARGIN]
            # The zone frees the words that spaCy would otherwise keep in its vocabulary for good.
            with self._lock, self._pipeline.memory_zone():
                artifacts = self._engine.process_text(window, "en")
                results = self._recognizer.analyze(window, _TYPES, artifacts)
            for result in results:
                start = offset + result.start
                end = start + len(window[result.start : result.end].rstrip("; \n"))
                if max(start, core) < min(end, core + _WINDOW):
                    yield start, end, result.entity_type


def _prose(text: str) -> EditedText:
    """The model's time goes by tokens, so a stretch without letters shrinks to a semicolon."""
    text = _NOT_PROSE.sub(lambda match: " " * len(match[0]), text)
    text = _LONG_RUN.sub(lambda match: re.sub(r"[\W_]", " ", match[0]), text)
    gaps = [match.span() for match in _NO_LETTERS.finditer(text)]
    return EditedText.of(text, [e for a, b in gaps for e in ((a, a + 1, ";"), (a + 1, b, " "))])
