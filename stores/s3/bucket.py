"""The requests that memwarden makes of a bucket."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain, groupby
from typing import Any, Literal, NamedTuple

from botocore.exceptions import ClientError

from stores.contract import Lock

BATCH = 250  # the limit is 1,000, which a slow service may not finish before the timeout
_UNFIT_FOR_XML = re.compile("[\x00-\x1f\x85\u2028\ufffe\uffff]")
_ABSENT = re.compile("NoSuch.*Configuration|.*ConfigurationNotFound.*|NotImplemented")
_GONE = ("404", "NoSuchKey", "NoSuchVersion", "NoSuchUpload")
Kind = Literal["version", "marker", "upload"]
_LISTS: dict[Kind, str] = {"marker": "DeleteMarkers", "version": "Versions"}


class Item(NamedTuple):
    key: str
    kind: Kind
    id: str


def code_of(error: ClientError) -> str:
    return _plain(error.response.get("Error", {}).get("Code"))


def _plain(code: str | None) -> str:
    """An error's code may go into a receipt. Its message may quote a key."""
    return code if code and re.fullmatch(r"[A-Za-z0-9.]{1,64}", code) else "an unnamed error"


class Bucket:
    def __init__(self, client: Any, name: str) -> None:
        self._client = client
        self._name = name

    def versions(self, prefix: str) -> Iterator[Item]:
        """Versions and delete markers. Those of one key come together, the current one first."""
        for page in self._pages("list_object_versions", Prefix=prefix):
            listed = [(each, kind) for kind in _LISTS for each in page.get(_LISTS[kind], [])]
            listed.sort(key=lambda pair: (pair[0]["Key"], not pair[0].get("IsLatest")))
            for each, kind in listed:
                yield Item(each["Key"], kind, each.get("VersionId") or "null")

    def uploads(self, **narrowing: str) -> Iterator[Item]:
        for page in self._pages("list_multipart_uploads", **narrowing):
            for each in page.get("Uploads", []):
                yield Item(each["Key"], "upload", each["UploadId"])

    def items(self, prefixes: Iterable[str], *, thorough: bool) -> Iterator[Item]:
        """The versions under the prefixes, and the whole bucket's unfinished uploads, because
        MinIO lists none for a prefix that is not a whole key. `thorough` asks it for each key."""
        seen = set[Item]()
        for key, history in groupby(chain(*map(self.versions, prefixes)), lambda item: item.key):
            yield from history
            if thorough and self.loses_uploads:
                found = [each for each in self.uploads(Prefix=key) if each.key == key]
                seen.update(found)
                yield from found
        yield from (each for each in self.uploads() if each not in seen)

    @cached_property
    def loses_uploads(self) -> bool:
        """MinIO's list of a bucket's uploads has only those begun on one node since it started.

        A proxy may replace the name in its headers, but not its own code for an empty folder name.
        """
        try:
            reply = self._client.list_multipart_uploads(Bucket=self._name, Prefix="a//b")
        except ClientError as error:
            reply = error.response
        server = reply.get("ResponseMetadata", {}).get("HTTPHeaders", {}).get("server")
        return "minio" in f"{server} {reply.get('Error', {}).get('Code')}".lower()

    def first_key(self, prefix: str) -> str | None:
        """By the listing that applications use."""
        page = self._client.list_objects_v2(Bucket=self._name, Prefix=prefix, MaxKeys=1)
        return next((each["Key"] for each in page.get("Contents", [])), None)

    def holds(self, item: Item) -> bool:
        try:
            if item.kind == "upload":
                upload = {"Key": item.key, "UploadId": item.id}
                return bool(self._client.list_parts(Bucket=self._name, **upload).get("Parts"))
            self._head(item)
        except ClientError as error:
            # A delete marker answers 405, and an object under its owner's own key 400.
            if code_of(error) not in (*_GONE, "405", "MethodNotAllowed", "400"):
                raise
            return code_of(error) not in _GONE
        return True

    def lock_on(self, item: Item) -> Lock | None:
        try:
            head = self._head(item)
        except ClientError:
            return None  # if there is a lock after all, the delete is refused
        if head.get("ObjectLockLegalHoldStatus") == "ON":
            return Lock("an Object Lock legal hold")
        until = head.get("ObjectLockRetainUntilDate")
        if until and until > datetime.now(UTC):
            mode = "governance" if head.get("ObjectLockMode") == "GOVERNANCE" else "compliance"
            return Lock(f"Object Lock retention in {mode} mode", until.astimezone(UTC))
        return None

    def remove(self, items: Sequence[Item]) -> list[str]:
        """Delete at most `BATCH` items for good, and give the code of each refusal."""
        codes, together = [], []
        for item in items:
            if item.kind == "upload":
                codes += self._refusal("abort_multipart_upload", Key=item.key, UploadId=item.id)
            elif _UNFIT_FOR_XML.search(item.key):
                codes += self._refusal("delete_object", Key=item.key, VersionId=item.id)
            else:
                together.append({"Key": item.key, "VersionId": item.id})
        if together:
            delete = {"Objects": together, "Quiet": True}
            reply = self._client.delete_objects(Bucket=self._name, Delete=delete)
            codes += [_plain(each.get("Code")) for each in reply.get("Errors", [])]
        return [code for code in codes if code not in _GONE]

    def cover(self, key: str) -> list[str]:
        """Put a delete marker on a key, so that ordinary reads miss the versions under it."""
        return self._refusal("delete_object", Key=key)

    def configuration(self, request: str) -> dict[str, Any] | None:
        """Empty if the bucket has none of that kind, and None if it cannot be read."""
        try:
            reply = getattr(self._client, request)(Bucket=self._name)
            return {name: value for name, value in reply.items() if name != "ResponseMetadata"}
        except ClientError as error:
            return {} if _ABSENT.fullmatch(code_of(error)) else None

    def _head(self, item: Item) -> Any:
        return self._client.head_object(Bucket=self._name, Key=item.key, VersionId=item.id)

    def _refusal(self, request: str, **arguments: str) -> list[str]:
        try:
            getattr(self._client, request)(Bucket=self._name, **arguments)
        except ClientError as error:
            return [code_of(error)]
        return []

    def _pages(self, request: str, **arguments: str) -> Any:
        return self._client.get_paginator(request).paginate(Bucket=self._name, **arguments)
