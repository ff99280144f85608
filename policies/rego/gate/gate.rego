# METADATA
# title: The write gate
# description: Turns a write's provenance and findings into a decision. The input holds labels, never text.
package gate

# METADATA
# description: What to do with the write, how far to trust it, and why.
# entrypoint: true
decision := {"action": action, "trust": trust, "reasons": sort(refusals | doubts)}

default action := "deny"

action := "allow" if {
	count(refusals) == 0
	trust == "trusted"
}

action := "quarantine" if {
	count(refusals) == 0
	trust == "untrusted"
}

default trust := "untrusted"

trust := "trusted" if {
	source_trust in {"trusted", "inherited"}
	count(doubts) == 0
}

# regal ignore:unresolved-reference
source_trust := data.rules.source_trust[input.source_kind]

# A missing field would leave the rules that read it undefined, and so silent.
complete if {
	is_string(input.purpose)
	is_string(input.source_kind)
	is_array(input.permitted_source_kinds)
	is_array(input.parents)
	is_array(input.findings)
	input.rules.on_instruction in {"quarantine", "deny"}

	every parent in input.parents {
		is_string(parent.trust)
		is_string(parent.purpose)
	}

	every finding in input.findings {
		is_string(finding.kind)
		is_string(finding.type)
	}

	every list in ["tolerated_instructions", "distrusted_sources", "denied_sources", "denied_categories"] {
		is_array(input.rules[list])
	}
}

holds_instruction if {
	some finding in input.findings
	finding.kind == "instruction"
	not finding.type in input.rules.tolerated_instructions
}

refusals contains "incomplete_provenance" if not complete

refusals contains "unknown_source_kind" if not source_trust

refusals contains "source_kind_not_permitted" if not input.source_kind in input.permitted_source_kinds

refusals contains "purpose_not_shared_by_parents" if {
	some parent in input.parents
	parent.purpose != input.purpose
}

refusals contains "source_kind_denied" if input.source_kind in input.rules.denied_sources

refusals contains "category_denied" if input.category in input.rules.denied_categories

refusals contains "instruction" if {
	holds_instruction
	input.rules.on_instruction == "deny"
}

doubts contains "instruction" if holds_instruction

doubts contains "untrusted_source" if source_trust == "untrusted"

doubts contains "untrusted_source" if input.source_kind in input.rules.distrusted_sources

doubts contains "no_parents" if {
	source_trust == "inherited"
	count(input.parents) == 0
}

doubts contains "untrusted_parent" if {
	some parent in input.parents
	parent.trust != "trusted"
}
