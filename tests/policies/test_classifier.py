import json

import numpy as np
import onnx
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from policies.instructions.classifier import ClassifierError, OnnxClassifier
from policies.instructions.detector import InstructionDetector
from tests.policies.test_instructions import SILENT, found


@pytest.fixture
def folder(tmp_path):
    """A model that takes at most 16 tokens, and gives PLANTED to any with "xyzzy" among them."""
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "xyzzy": 1}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 13]>
        tiny (int64[1, n] input_ids, int64[1, n] attention_mask) => (float[1, 2] logits) {
            seen = Mul(input_ids, attention_mask)
            rows = Gather(table, seen)
            logits = ReduceMax<axes = [1], keepdims = 0>(rows)
        }""")
    table = np.array([[2, 0], [0, 6]], dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(model, tmp_path / "model.onnx")
    config = {"id2label": {"0": "SAFE", "1": "PLANTED"}, "max_position_embeddings": 16}
    (tmp_path / "config.json").write_text(json.dumps(config))
    return tmp_path


def test_the_classifier_reads_long_text_in_windows(folder):
    detector = InstructionDetector([], OnnxClassifier(folder, "PLANTED", 0.9), scorer=SILENT)
    filler = "\ufb01ne " * 300
    assert not found(filler, detector)
    assert not found("", detector)
    [(type_, window)] = found(f"{filler}xy\u200bzzy {filler}", detector)
    assert type_ == "classified"
    assert "xy\u200bzzy" in window
    assert len(window.split()) < 32


def test_the_classifier_keeps_to_its_threshold(folder):
    assert OnnxClassifier(folder, "PLANTED", 0.98).spans("a xyzzy") == [(0, 7)]
    assert OnnxClassifier(folder, "PLANTED", 0.99).spans("a xyzzy") == []


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.onnx", None, "lacks model.onnx"),
        ("model.onnx", "not a model", "does not load"),
        ("tokenizer.json", "{}", "does not load"),
        ("config.json", "{}", "id2label"),
        ("config.json", '{"id2label": {"0": "NO", "1": "YES"}}', "one of NO, YES"),
    ],
)
def test_a_wrong_classifier_is_explained(folder, name, content, message):
    (folder / name).unlink()
    if content:
        (folder / name).write_text(content)
    with pytest.raises(ClassifierError, match=message):
        OnnxClassifier(folder, "PLANTED", 0.5)
