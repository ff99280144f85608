package gate_test

import data.gate

trusted := {"trust": "trusted", "purpose": "support"}

untrusted := {"trust": "untrusted", "purpose": "support"}

write(kind, parents) := {
	"purpose": "support",
	"source_kind": kind,
	"permitted_source_kinds": ["user", "email", "agent", "rumour"],
	"parents": parents,
	"findings": [],
	"rules": {
		"tolerated_instructions": [],
		"on_instruction": "quarantine",
		"distrusted_sources": [],
		"denied_sources": [],
		"denied_categories": [],
	},
}

test_a_users_words_are_trusted if {
	gate.decision == {"action": "allow", "trust": "trusted", "reasons": []} with input as write("user", [])
}

test_email_is_quarantined_whatever_it_cites if {
	gate.decision.action == "quarantine" with input as write("email", [trusted])
}

test_an_agent_inherits_trust if {
	gate.decision.action == "allow" with input as write("agent", [trusted])
}

test_an_agent_without_parents_is_untrusted if {
	gate.decision.reasons == ["no_parents"] with input as write("agent", [])
}

test_a_summary_cannot_launder_an_untrusted_parent if {
	gate.decision.action == "quarantine" with input as write("agent", [trusted, untrusted])
	gate.decision.action == "quarantine" with input as write("user", [untrusted])
}

test_a_summary_cannot_change_purpose if {
	gate.decision.action == "deny" with input as write("agent", [{"trust": "trusted", "purpose": "billing"}])
}

test_a_writer_cannot_claim_a_source_kind_it_was_not_given if {
	gate.decision.action == "deny" with input as write("curated", [])
}

test_an_unknown_source_kind_is_denied if {
	gate.decision.action == "deny" with input as write("rumour", [])
}

test_incomplete_input_is_denied if {
	gate.decision.action == "deny" with input as {}
	gate.decision.action == "deny" with input as write("agent", [{}])
}
