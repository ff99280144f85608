"""Governed memory: writing, gating, indexing, recalling and disposing of it.

It uses rules and the domains below it.
"""
