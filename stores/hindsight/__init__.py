"""Hindsight, through its PostgreSQL database."""
