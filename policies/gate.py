"""Evaluates the gate's Rego, compiled to Wasm, in process. Without a sound answer it raises."""

import hashlib
import json
from functools import cache, lru_cache
from importlib.resources import files
from typing import Literal

from opapywasm import OpaWasmPolicy, PolicyConfig
from pydantic import BaseModel, ConfigDict


class PolicyError(Exception):
    """The policy gave no usable answer."""


class _Labels(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Parent(_Labels):
    trust: str
    purpose: str


class Provenance(_Labels):
    """All that the policy learns of a write. It holds no text, so equal inputs share an answer."""

    purpose: str
    source_kind: str
    permitted_source_kinds: frozenset[str]
    parents: frozenset[Parent]


class Decision(_Labels):
    action: Literal["allow", "quarantine", "deny"]
    trust: Literal["trusted", "untrusted"]
    reasons: tuple[str, ...]


class WasmGate:
    def __init__(self, module: bytes, rules: bytes) -> None:
        self.revision = hashlib.sha256(module + rules).hexdigest()[:16]
        config = PolicyConfig(pool_size=1, default_entrypoint="gate/decision")
        self._policy = OpaWasmPolicy.from_wasm_bytes(module, config=config)
        self._policy.set_data({"rules": json.loads(rules)})
        self.decide = lru_cache(maxsize=4096)(self._evaluate)

    def _evaluate(self, provenance: Provenance) -> Decision:
        try:
            answer = self._policy.evaluate(provenance.model_dump(mode="json"))
            return Decision.model_validate(answer)
        except Exception as error:
            raise PolicyError("the policy gave no usable decision") from error


@cache
def shipped_gate() -> WasmGate:
    package = files("policies")
    return WasmGate(
        package.joinpath("gate.wasm").read_bytes(),
        package.joinpath("rego/rules/data.json").read_bytes(),
    )
