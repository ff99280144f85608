"""Showing that the rest holds: scheduled audits, the audit log's routes, evidence packs, backups
and restores, and settings applied from a document.

It uses privacy and the domains below it.
"""
