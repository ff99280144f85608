"""Cognee on its default stores: SQLite, LanceDB and Ladybug."""
