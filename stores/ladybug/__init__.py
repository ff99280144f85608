"""Ladybug, the embedded graph database that succeeds Kuzu."""
