"""Finds personal data."""
