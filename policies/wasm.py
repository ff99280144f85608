"""Evaluates the shipped Rego in process."""

import hashlib
import json
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from opapywasm import OpaWasmPolicy, PolicyConfig

from policies.gate import Decision, Evaluator, Provenance


class WasmEvaluator(Evaluator):
    def __init__(self, module: bytes, rules: bytes) -> None:
        self.revision = hashlib.sha256(module + rules).hexdigest()[:16]
        self._policy = OpaWasmPolicy.from_wasm_bytes(module, config=PolicyConfig(pool_size=1))
        self._policy.set_data({"rules": json.loads(rules)})
        self._decide = lru_cache(maxsize=4096)(super().decide)

    def decide(self, write: Provenance) -> Decision:
        return self._decide(write)

    def _evaluate(self, package: str, question: dict[str, Any]) -> object:
        return self._policy.evaluate(question, entrypoint=f"{package}/decision")


@cache
def shipped_policy() -> WasmEvaluator:
    package = files("policies")
    return WasmEvaluator(
        package.joinpath("gate.wasm").read_bytes(),
        package.joinpath("rego/rules/data.json").read_bytes(),
    )
