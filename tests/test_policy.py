import pytest

from policies.gate import PolicyError, Provenance, WasmGate, shipped_gate
from tests.support.processes import ROOT
from tests.support.world import body, refused
from tools.compile_policy import compile_policy

MODULE = (ROOT / "policies/gate.wasm").read_bytes()
FROM_A_USER = Provenance(
    purpose="support", source_kind="user", permitted_source_kinds={"user"}, parents=set()
)


def test_the_shipped_wasm_is_what_the_rego_compiles_to():
    assert compile_policy() == MODULE, "run `make policy`"


def test_without_rule_data_everything_is_denied():
    assert shipped_gate().decide(FROM_A_USER).action == "allow"
    assert WasmGate(MODULE, b"{}").decide(FROM_A_USER).action == "deny"


@pytest.mark.parametrize("answer", [None, {}, "allow", {"action": "allow"}, {"action": True}])
def test_a_mistyped_decision_is_an_error(monkeypatch, answer):
    gate = WasmGate(MODULE, b"{}")
    monkeypatch.setattr(gate._policy, "evaluate", lambda _: answer)
    with pytest.raises(PolicyError):
        gate.decide(FROM_A_USER)


def test_a_failing_policy_lets_no_write_through(embedded, monkeypatch):
    real = shipped_gate().decide

    def fails_on_email(provenance):
        if provenance.source_kind == "email":
            raise PolicyError
        return real(provenance)

    monkeypatch.setattr(shipped_gate(), "decide", fails_on_email)
    with refused(503, "policy_unavailable"):
        embedded.agent.client.remember_many([body("first tea"), body("more tea", kind="email")])
    assert embedded.texts("tea", include_untrusted=True) == set()
