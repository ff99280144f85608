"""Backups of the data and the key store."""
