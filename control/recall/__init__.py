"""Hybrid recall, and lookups."""
