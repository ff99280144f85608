"""What a tenant has decided: holds, fences, switches, restrictions, purposes, gate policy,
approvals and which stores it has. A rule is a row and a predicate, and acts on no memory.

It uses access and the domains below it.
"""
