"""Procrastinate's worker, which hands each queued job to one process and retries a failed one."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from procrastinate import App, PsycopgConnector, RetryStrategy
from procrastinate.exceptions import ConnectorException
from psycopg import AsyncConnection
from sqlalchemy import Engine

from control.app.workers.runner import FAILED, KINDS, Runner
from control.base.db import Database
from control.base.logs import log_failure
from control.core.jobs import Job
from control.core.queue import SCHEMA, Task

ATTEMPTS = 5  # after which it goes to the back of the queue
HEARTBEAT_SECONDS = 5
# A job that is wrongly thought dead does no harm, since it still has its lock.
STALLED_SECONDS = 30
RECONNECT_SECONDS = 2
SHUTDOWN_SECONDS = 3


class JobError(Exception):
    """The cause is in the log already."""


@contextmanager
def listening(runner: Runner, data: Database, concurrency: int) -> Iterator[None]:
    """Listens until the runner stops, which it must before this ends."""
    for name in ("procrastinate", "psycopg.pool"):  # they would log exceptions' messages
        logging.getLogger(name).addHandler(logging.NullHandler())

    def listen() -> None:
        while not runner.stopping.is_set():
            try:
                asyncio.run(_work(runner, data, concurrency))
            except Exception as error:
                log_failure("the job queue cannot be reached", error)
            runner.stopping.wait(RECONNECT_SECONDS)

    listener = threading.Thread(target=listen, name="queue", daemon=True)
    listener.start()
    try:
        yield
    finally:
        listener.join(SHUTDOWN_SECONDS)


async def _work(runner: Runner, data: Database, concurrency: int) -> None:
    """Until the server stops, or the database fails."""
    app = _app(runner, data.engine)
    async with app.open_async():
        worker = asyncio.create_task(
            app.run_worker_async(
                concurrency=concurrency,
                delete_jobs="always",
                fetch_job_polling_interval=1,
                update_heartbeat_interval=HEARTBEAT_SECONDS,
                stalled_worker_timeout=STALLED_SECONDS,
                shutdown_graceful_timeout=0.5,
                install_signal_handlers=False,
            )
        )
        rescuer = asyncio.create_task(_retry_stalled(app))
        while not (worker.done() or runner.stopping.is_set()):
            await asyncio.wait([worker], timeout=0.2)
        rescuer.cancel()
        worker.cancel()
        with suppress(asyncio.CancelledError):
            await worker


async def _retry_stalled(app: App) -> None:
    jobs = app.job_manager
    while True:
        with suppress(ConnectorException):  # another replica was quicker
            for job in await jobs.get_stalled_jobs(seconds_since_heartbeat=STALLED_SECONDS):
                await jobs.retry_job(job)
        await asyncio.sleep(HEARTBEAT_SECONDS)


def _app(runner: Runner, engine: Engine) -> App:
    async def configure(connection: AsyncConnection) -> None:
        await connection.execute(f"SET search_path = {SCHEMA}")
        await connection.commit()

    address = engine.dialect.create_connect_args(engine.url)[1]
    address.pop("context", None)  # SQLAlchemy's own types
    pool = {"min_size": 1, "max_size": 2, "timeout": 10}
    app = App(connector=PsycopgConnector(kwargs=address, configure=configure, **pool))  # type: ignore[arg-type]
    for task in KINDS:
        _register(app, runner, task)
    return app


def _register(app: App, runner: Runner, task: Task) -> None:
    def find(job_id: str) -> list[Job]:
        try:
            return runner.find(task, job_id)
        except Exception as error:
            log_failure(FAILED, error)
            raise JobError from None

    @app.task(name=task, retry=RetryStrategy(max_attempts=ATTEMPTS, wait=KINDS[task].retry_seconds))
    async def run(id: str) -> None:  # noqa: A002
        for job in await asyncio.to_thread(find, id):
            if (result := runner.start(task, job)) and not await asyncio.wrap_future(result):
                raise JobError
