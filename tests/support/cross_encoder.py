"""Exports ms-marco-MiniLM-L6-v2 to ONNX without PyTorch, since hub mirrors may lack that form.

It has the layers of all-MiniLM-L6-v2, so its weights go into that graph, under a scoring head.
"""

import shutil

import onnx
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

from tests.support.embedding import hub_folder, minilm_folder


def export_cross_encoder(folder):
    source = hub_folder("cross-encoder/ms-marco-MiniLM-L6-v2", "model.safetensors")
    stored = load_file(source / "model.safetensors")
    weights = {name.removeprefix("bert."): value for name, value in stored.items()}
    model = onnx.load(minilm_folder() / "onnx/model.onnx")
    graph = model.graph
    for node in graph.node:
        name = node.name.strip("/").replace("/", ".").replace("MatMul", "weight")
        if node.op_type == "MatMul" and name in weights:
            weights[node.input[1]] = weights[name].T
    for tensor in graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))

    def dense(layer, given, made):
        names = [f"{layer}.weight", f"{layer}.bias"]
        graph.initializer.extend(numpy_helper.from_array(weights[name], name) for name in names)
        return helper.make_node("Gemm", [given, *names], [made], transB=1)

    graph.initializer.append(helper.make_tensor("zero", onnx.TensorProto.INT64, [], [0]))
    graph.node.extend(
        [
            helper.make_node("Gather", [graph.output.pop().name, "zero"], ["first"], axis=1),
            dense("pooler.dense", "first", "pooled"),
            helper.make_node("Tanh", ["pooled"], ["squashed"]),
            dense("classifier", "squashed", "logits"),
        ]
    )
    graph.output.append(helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [None, 1]))
    onnx.save(model, folder / "model.onnx")
    for file in source.glob("*.json"):
        shutil.copy(file, folder)
