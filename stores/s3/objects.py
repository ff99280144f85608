"""Reads and replaces objects as applications see them: the current version of each key."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode

from botocore.exceptions import ClientError

from stores import blobs
from stores.contract import MAX_IMAGE_BYTES, Image, Swap
from stores.rows import batches
from stores.s3.bucket import code_of
from stores.swaps import RefusedError

AT_ONCE = 8
_HEADERS = "ContentType CacheControl ContentDisposition ContentEncoding ContentLanguage"
_LOST_A_RACE = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
Name = TypeVar("Name")
Read = TypeVar("Read")


class Current(NamedTuple):
    image: Image
    etag: str


class Objects:
    def __init__(self, client: Any, bucket: str) -> None:
        self._client = client
        self._bucket = bucket

    def keys(self, prefix: str) -> Iterator[str]:
        pages = self._client.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=self._bucket, Prefix=prefix):
            listed = page.get("Contents", [])
            yield from (each["Key"] for each in listed if _is_object(each["Key"], each["Size"]))

    def read(self, key: str, *, tags: bool = True) -> Current | None:
        try:
            reply, body = self._fetch(key)
            if not _is_object(key, reply["ContentLength"]):
                return None
            attributes = _attributes(reply) | (self._tags(key) if tags else {})
        except ClientError as error:
            if code_of(error) == "NoSuchKey":
                return None
            raise
        etag = reply["ETag"]
        if body is None:
            return Current(blobs.outline_of(key, None, attributes | {"ETag": etag}), etag)
        return Current(blobs.image_of(key, None, attributes, body), etag)

    def text_of_version(self, key: str, version: str) -> str | None:
        body = self._fetch(key, VersionId=version)[1]
        return None if body is None else blobs.text_of(body)

    def make(self, swap: Swap) -> None:
        """No version is named, so in a versioned bucket none is destroyed, locked or not."""
        try:
            current = self.read(swap.id)
            if not blobs.is_due(swap, current.image if current else None):
                return
            condition = {"IfMatch": current.etag} if current else {"IfNoneMatch": "*"}
            try:
                self._write(swap, condition)
            except ClientError as error:
                if code_of(error) != "NotImplemented":
                    raise
                self._write(swap, {})
        except ClientError as error:
            code = code_of(error)
            why = blobs.CHANGED if code in _LOST_A_RACE else f"the service answered {code}"
            raise RefusedError(why) from None

    def _write(self, swap: Swap, condition: dict[str, str]) -> None:
        if swap.wanted is None:
            self._ask("delete_object", swap.id, **condition)
        else:
            attributes, body = blobs.unpack(swap.wanted)
            self._ask("put_object", swap.id, Body=body, **attributes, **condition)

    def _fetch(self, key: str, **version: str) -> tuple[Any, bytes | None]:
        """Without the content if that is too large, or archived."""
        try:
            reply = self._ask("get_object", key, **version)
        except ClientError as error:
            if code_of(error) != "InvalidObjectState":
                raise
            return self._ask("head_object", key, **version), None
        with closing(reply["Body"]) as body:
            return reply, body.read() if reply["ContentLength"] <= MAX_IMAGE_BYTES else None

    def _tags(self, key: str) -> dict[str, str]:
        # Always asked for: a reply to a user who may not read tags looks as if there were none.
        try:
            tags = self._ask("get_object_tagging", key)["TagSet"]
        except ClientError as error:
            if code_of(error) != "NotImplemented":
                raise
            return {}
        pairs = sorted((each["Key"], each["Value"]) for each in tags)
        return {"Tagging": urlencode(pairs, quote_via=quote)} if pairs else {}

    def _ask(self, request: str, key: str, **arguments: Any) -> Any:
        return getattr(self._client, request)(Bucket=self._bucket, Key=key, **arguments)


def side_by_side(read: Callable[[Name], Read | None], names: Iterable[Name]) -> Iterator[Read]:
    """A few at a time, since each takes a round trip and may be large."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for some in batches(names, AT_ONCE):
            yield from (each for each in pool.map(read, some) if each is not None)


def _is_object(key: str, size: int) -> bool:
    return size > 0 or not key.endswith("/")


def _attributes(reply: Any) -> dict[str, Any]:
    """As arguments of PutObject."""
    names = _HEADERS.split()
    if "SSEKMSKeyId" in reply:  # or it would come back under the bucket's default key
        names += ["ServerSideEncryption", "SSEKMSKeyId"]
    metadata = {name.lower(): value for name, value in reply.get("Metadata", {}).items()}
    return {name: reply[name] for name in names if reply.get(name)} | {"Metadata": metadata}
