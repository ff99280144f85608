import gc
import tracemalloc

from control.core.transaction import Actor
from tests.support.processes import eventually
from tests.support.world import TENANT

PAGE_BYTES = 200_000


def test_a_page_is_freed_once_it_is_read_without_waiting_for_a_collection(embedded):
    with embedded.warden.write(TENANT, Actor("bot", "tok")) as tx:
        tx.record("memory.written", padding="z" * PAGE_BYTES)
    assert len(embedded.admin.audit_entries(TENANT)["items"][-1]) > PAGE_BYTES

    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(10):
            embedded.admin.audit_entries(TENANT)
        # The thread that served the last page may not have let go of it yet.
        eventually(lambda: tracemalloc.get_traced_memory()[0] < 2 * PAGE_BYTES, 10)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept < 2 * PAGE_BYTES
