"""Does one piece of work in a child process, which takes its memory with it when it ends."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context, parent_process
from typing import Any, TypeVar

from control.base.errors import Problem
from control.base.locks import Claim
from control.base.logs import configure_logging, log_failure
from control.core.settings.config import Config
from control.core.warden import Warden, open_warden

Result = TypeVar("Result")


def run(warden: Warden, work: Callable[..., Result], *args: Any) -> Result:
    """`work` is given a warden of its own, and then the arguments. It stops if the caller loses a
    lock."""
    with ProcessPoolExecutor(1, get_context("spawn")) as child:
        return child.submit(_work, warden.config, warden.data.claims.held, work, *args).result()


def _work(config: Config, claims: list[Claim], work: Callable[..., Result], *args: Any) -> Result:
    configure_logging()
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        with open_warden(config) as warden:
            warden.data.claims.held += claims
            return work(warden, *args)
    except Problem:
        raise
    except Exception as error:
        log_failure("work in a child process failed", error)
        raise ChildProcessError from None


def end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
