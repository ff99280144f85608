"""Finding poison and undoing it: taint, scans, snapshots, rollbacks and incidents.

It uses memory and the domains below it.
"""
