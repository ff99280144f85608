"""Finds text that tells an agent what to do."""
