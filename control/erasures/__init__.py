"""Erasing a subject or a tenant: the cases, and memwarden's own data as stores to erase from.
The workflow that they run is the package `erase`.

It uses recovery and the domains below it.
"""
