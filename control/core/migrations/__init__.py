"""Alembic migrations: one chain for the data and one for the key store."""
