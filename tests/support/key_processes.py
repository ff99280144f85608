"""What other processes do to a tenant's key."""

import itertools
import multiprocessing
import os
import signal
import sys

from sqlalchemy import Engine, event

from control.access.tenant_keys import lifecycle
from control.access.tenant_keys.schemas import KeyChoice
from control.app.bootstrap import open_warden
from control.app.local import open_local
from control.core.settings.config import load_config
from control.core.transaction import SYSTEM
from control.erasures.governed import tenant_key
from memwarden import Client
from tests.support.world import TENANT, body


def processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    return context


def change_and_die(config_file, change, nth):
    """Killed, for real, just before the nth durable step."""
    steps = itertools.count(1)

    def step():
        if next(steps) == nth:
            os.kill(os.getpid(), signal.SIGKILL)

    def before_statement(_connection, _cursor, sql, *_):
        if sql.startswith(("UPDATE data_keys", "VACUUM", "PRAGMA wal_checkpoint")):
            step()

    with open_warden(load_config(config_file)) as warden:
        event.listen(Engine, "commit", lambda _: step())
        event.listen(Engine, "before_cursor_execute", before_statement)
        sys.addaudithook(lambda name, _: name == "os.remove" and step())
        if change == "rotate":
            lifecycle.rotate(warden, TENANT, SYSTEM, KeyChoice())
        else:
            tenant_key.destroy(warden, TENANT, SYSTEM)


def write_new_subjects(config_file, token, written, stop):
    """Each write makes a subject key. Any refusal ends the process with an error."""
    with open_local(load_config(config_file)) as local:
        agent = Client(token=token, transport=local)
        while not stop.is_set():
            agent.remember(**body("Likes tea", subject=f"u{written.value}"))
            written.value += 1
