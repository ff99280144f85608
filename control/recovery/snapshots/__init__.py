"""Snapshots of a bank, and the differences between them."""
