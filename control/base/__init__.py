"""Plumbing that knows nothing of tenants' data: errors, ids, inputs, databases, locks and logs.

It uses no other domain.
"""
