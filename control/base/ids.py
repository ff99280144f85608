"""Opaque ids that sort by the time they were made."""

import secrets

from control.base import clock


def new_id(prefix: str) -> str:
    made, _ = clock.read()
    return f"{prefix}_{round(made.timestamp() * 1e6):014x}{secrets.token_hex(7)}"
