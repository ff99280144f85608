"""Keyword recall."""
