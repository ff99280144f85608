"""Writing memories, and reading their history."""
