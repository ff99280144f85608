"""Qdrant, as a folder of its Python client or as a server."""
