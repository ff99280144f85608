"""Scheduled audits: runs, the checks that they make, and what those find."""
