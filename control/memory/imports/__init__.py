"""Bulk import of memories from a file."""
