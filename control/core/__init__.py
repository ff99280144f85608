"""An open installation: its settings, databases, keys, audit logs and transactions, and the
sealed rows that memory is stored in.

It uses base.
"""
