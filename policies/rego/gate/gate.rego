# METADATA
# title: The write gate
# description: Turns the provenance of a write into a decision. The input holds labels, never text.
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
	every parent in input.parents {
		is_string(parent.trust)
		is_string(parent.purpose)
	}
}

refusals contains "incomplete_provenance" if not complete

refusals contains "unknown_source_kind" if not source_trust

refusals contains "source_kind_not_permitted" if not input.source_kind in input.permitted_source_kinds

refusals contains "purpose_not_shared_by_parents" if {
	some parent in input.parents
	parent.purpose != input.purpose
}

doubts contains "untrusted_source" if source_trust == "untrusted"

doubts contains "no_parents" if {
	source_trust == "inherited"
	count(input.parents) == 0
}

doubts contains "untrusted_parent" if {
	some parent in input.parents
	parent.trust != "trusted"
}
