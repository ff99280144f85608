package actions_test

import data.actions

call(trust) := {
	"identity": "helpdesk",
	"memories": [{"available": true, "trust": trust, "source_kind": "user"}],
	"rules": {"permitted": true},
}

test_a_trusted_memory_may_justify_a_call if {
	actions.decision.allowed with input as call("trusted")
}

test_a_quarantined_memory_never_does if {
	actions.decision.reasons == ["memory_quarantined"] with input as call("untrusted")
}

test_incomplete_input_is_refused if {
	actions.decision.allowed == false with input as {}
}
