"""A tenant's gate policy: its versions, its decisions, and trying a draft."""
