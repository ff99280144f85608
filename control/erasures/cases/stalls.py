"""A case cannot run while its tenant's key is out of use. It waits, and the log says so once."""

import time
from functools import lru_cache

import structlog

from control.base.errors import Problem
from control.core.keys.store import KeyStore
from control.rules.fences.models import ErasureRow

_not_asked_until: dict[str, float] = {}  # by the id of a KMS key that could not be used


def can_run(store: KeyStore, erasure: ErasureRow) -> bool:
    """With a key that is gone for good, there is nothing to wait for."""
    try:
        return store.is_wiped(erasure.tenant_id) or _opens(store, erasure.tenant_id)
    except Problem as problem:
        report(erasure, problem)
        return False


def _opens(store: KeyStore, tenant: str) -> bool:
    row = store.row(tenant)
    if time.monotonic() < _not_asked_until.get(row.kms_key_id, 0):
        return False
    try:
        return bool(store.tenant_keys(tenant))
    except Problem:
        if row.state == "enabled":  # so it was the KMS that said no
            _not_asked_until[row.kms_key_id] = time.monotonic() + store.kms.settings.pause_seconds
        raise


def report(erasure: ErasureRow, problem: Problem) -> None:
    _log_once(erasure.id, erasure.attempt, problem.code)


@lru_cache(maxsize=10_000)
def _log_once(erasure_id: str, attempt: int, code: str) -> None:
    structlog.get_logger().error(
        "erasure must wait", erasure=erasure_id, attempt=attempt, code=code
    )
