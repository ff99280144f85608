"""The headers that make a write safe to repeat."""

from typing import Annotated

from fastapi import Depends, Header

from control.base.errors import invalid

_Key = Annotated[str | None, Header(min_length=1, max_length=255)]


async def _idempotency_key(
    idempotency_key: _Key = None, x_idempotency_key: _Key = None
) -> str | None:
    if idempotency_key and x_idempotency_key and idempotency_key != x_idempotency_key:
        raise invalid("Idempotency-Key and X-Idempotency-Key differ")
    return idempotency_key or x_idempotency_key


IdempotencyKey = Annotated[str | None, Depends(_idempotency_key)]
IfMatch = Annotated[str | None, Header(description='The revision that you read, as in `"3"`.')]
