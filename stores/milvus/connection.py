"""Connects to a Milvus server, or to a Milvus Lite folder."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from milvus_lite import DataDirLockedError
from pydantic import SecretStr
from pymilvus import MilvusClient, MilvusException
from pymilvus.client.utils import check_status

from stores import deadline
from stores.contract import StoreError
from stores.milvus import lite

Call = Callable[[str, Any], Any]  # `call`, for one database

# Both libraries log a failed call with its filter, which names the subject.
for _library in ("pymilvus", "pymilvus.milvus_client", "milvus_lite"):
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)


@contextmanager
def connect(
    address: Path | str, token: SecretStr | None
) -> Iterator[Callable[[str], MilvusClient]]:
    """Yields a function that gives the client of a database."""
    with ExitStack() as stack:
        uri = stack.enter_context(lite.serve(address)) if isinstance(address, Path) else address
        login = token.get_secret_value() if token else ""

        @cache
        def client_of(database: str) -> MilvusClient:
            try:
                client = MilvusClient(
                    uri,
                    token=login,
                    db_name=database,
                    timeout=deadline.to_connect(),
                    dedicated=True,
                )
            except MilvusException:
                raise StoreError("the server cannot be reached, or refused the login") from None
            return stack.enter_context(closing(client))

        yield client_of


def call(
    client: MilvusClient, database: str, method: str, request: Any, *, seconds: float | None = None
) -> Any:
    """For what pymilvus would send otherwise than asked."""
    send = getattr(client._get_connection()._stub, method)
    reply = send(request, timeout=seconds or deadline.seconds(), metadata=[("dbname", database)])
    check_status(reply.status)
    return reply


def is_lite(version: str) -> bool:
    return version.startswith("milvus_lite")


def explain(error: Exception) -> str | None:
    if isinstance(error, DataDirLockedError):
        return "another program has this Milvus Lite database open; stop it and erase again"
    if denied := re.search(r'details = "Privilege([A-Za-z]+): permission deny', str(error)):
        return f"the account lacks the privilege {denied[1]}"
    return None


@contextmanager
def explained(noun: str) -> Iterator[None]:
    """For calls that are made outside a store, and so outside its guard."""
    try:
        yield
    except StoreError:
        raise
    except Exception as error:
        cause = explain(error) or f"the {noun} failed with {type(error).__name__}"
        raise StoreError(cause) from None
