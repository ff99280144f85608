"""Finds the stores in a folder or on a server, and proposes their config. It changes no store."""
