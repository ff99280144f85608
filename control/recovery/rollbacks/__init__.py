"""Whole-bank and selective rollback."""
