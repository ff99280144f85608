"""An optional text classifier in ONNX format, from a folder that the operator names."""

import json
from pathlib import Path
from typing import Any, Protocol

_FILES = ("model.onnx", "tokenizer.json", "config.json")
_LONGEST_WINDOW = 512


class Classifier(Protocol):
    def spans(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each part of the text that holds an instruction."""


class ClassifierError(Exception):
    """The classifier cannot be used as it was configured."""


class OnnxClassifier:
    def __init__(self, folder: Path, label: str, threshold: float) -> None:
        if not 0 < threshold < 1:
            raise ClassifierError("The classifier's threshold must be between 0 and 1.")
        if missing := [name for name in _FILES if not (folder / name).is_file()]:
            raise ClassifierError(f"The classifier's folder {folder} lacks {', '.join(missing)}.")
        try:
            import onnxruntime
            from tokenizers import Tokenizer
        except ImportError:
            raise ClassifierError("A classifier needs `pip install memwarden[models]`.") from None
        onnxruntime.disable_telemetry_events()
        self._threshold = threshold
        try:
            config = json.loads((folder / "config.json").read_bytes())
            labels = {name: int(index) for index, name in config.get("id2label", {}).items()}
            window = min(config.get("max_position_embeddings", _LONGEST_WINDOW), _LONGEST_WINDOW)
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(window, stride=window // 4)
            self._session = onnxruntime.InferenceSession(
                folder / "model.onnx", providers=["CPUExecutionProvider"]
            )
            outputs = self._probabilities(self._tokenizer.encode("A trial.")).shape
        except Exception as error:  # both libraries raise plain Exception
            raise ClassifierError(f"The classifier in {folder} does not load: {error}") from error
        if len(labels) < 2 or outputs != (len(labels),):
            raise ClassifierError(
                f"The model in {folder} must give one score for each of two or more labels, "
                "named by id2label in config.json."
            )
        if label not in labels:
            raise ClassifierError(f"The classifier's label must be one of {', '.join(labels)}.")
        self._label = labels[label]

    def spans(self, text: str) -> list[tuple[int, int]]:
        first = self._tokenizer.encode(text)
        found = []
        for window in [first, *first.overflowing]:
            offsets = [(start, end) for start, end in window.offsets if end > start]
            if offsets and self._probabilities(window)[self._label] >= self._threshold:
                found.append((offsets[0][0], offsets[-1][1]))
        return found

    def _probabilities(self, window: Any) -> Any:
        import numpy as np

        columns = {
            "input_ids": window.ids,
            "attention_mask": window.attention_mask,
            "token_type_ids": window.type_ids,
        }
        inputs = {
            each.name: np.array([columns[each.name]], dtype=np.int64)
            for each in self._session.get_inputs()
        }
        logits = self._session.run(None, inputs)[0][0]
        odds = np.exp(logits - logits.max())
        return odds / odds.sum()
