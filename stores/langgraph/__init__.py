"""LangGraph's store and checkpoints, on SQLite and PostgreSQL."""
