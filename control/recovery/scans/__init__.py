"""Runs the gate, or a search, over what an attached store already holds."""
