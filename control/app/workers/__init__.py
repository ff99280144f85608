"""Runs the jobs. Their state is in their own rows, so a worker only has to be woken."""
