"""Erasure cases: opening them, keeping their state, and running them."""
