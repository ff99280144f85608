# METADATA
# title: The action check
# description: Says whether the memories that an agent cites may justify its tool call.
package actions

# METADATA
# description: Whether the call is allowed, and why not.
# entrypoint: true
decision := {"allowed": count(refusals) == 0, "reasons": sort(refusals)}

complete if {
	is_string(input.identity)
	is_boolean(input.rules.permitted)
	count(input.memories) > 0
	every memory in input.memories {
		is_boolean(memory.available)
	}
}

refusals contains "incomplete_request" if not complete

refusals contains "tool_not_listed" if input.rules.permitted == false

refusals contains "identity_not_permitted" if {
	is_array(input.rules.identities)
	not input.identity in input.rules.identities
}

refusals contains "memory_unavailable" if {
	some memory in input.memories
	not memory.available
}

refusals contains "memory_quarantined" if {
	some memory in input.memories
	memory.available
	object.get(memory, "trust", null) != "trusted"
}

refusals contains "source_kind_not_permitted" if {
	is_array(input.rules.source_kinds)
	some memory in input.memories
	memory.available
	not memory.source_kind in input.rules.source_kinds
}
