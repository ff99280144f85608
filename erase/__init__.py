"""Erases a person from stores, judges what happened in each, and signs the result."""
