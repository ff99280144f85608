"""API tokens, and what their holders may do."""
