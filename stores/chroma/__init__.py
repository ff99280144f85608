"""Chroma, as a folder or as a server."""
