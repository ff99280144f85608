"""Does one piece of work in a child process, which takes its memory with it when it ends."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from functools import partial
from multiprocessing import get_context, parent_process
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from control.base import clock
from control.base.claims import Claim
from control.base.errors import Problem
from control.base.logs import configure_logging, log_failure
from control.core.warden import Warden

Result = TypeVar("Result")


def run(warden: Warden, work: Callable[..., Result], *args: Any) -> Result:
    """`work` is given a warden of its own, and then the arguments. It stops if the caller loses a
    lock or ends. Raises its `Problem`, or `ChildProcessError` if it fails in any other way."""
    processes = get_context("spawn")
    answers, childs_end = processes.Pipe(duplex=False)
    errand = (
        childs_end,
        clock.now(),
        partial(warden.opener, warden.config),
        warden.data.claims.held,
        work,
        args,
    )
    child = processes.Process(target=_work, args=errand, daemon=True)
    with answers:
        with childs_end:
            child.start()
        try:
            answer: Result | Problem = answers.recv()
        except (EOFError, OSError):
            raise ChildProcessError from None
        finally:
            child.join()
    if isinstance(answer, Problem):
        raise answer
    return answer


def _work(
    answers: Connection,
    present: datetime,
    opened: Callable[[], AbstractContextManager[Warden]],
    claims: list[Claim],
    work: Callable[..., object],
    args: tuple[Any, ...],
) -> None:
    clock.count_from(present)  # the parent may know that the system's clock is ahead
    configure_logging()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        with opened() as warden:
            warden.data.claims.held += claims
            result = work(warden, *args)
        answers.send(result)
    except Problem as problem:
        answers.send(problem)
    except Exception as error:
        log_failure("work in a child process failed", error)


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
