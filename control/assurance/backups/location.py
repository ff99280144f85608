"""Where a backup is kept: a file, or `s3://bucket/key`."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from control.assurance.backups import archive
from control.base.errors import SetupError
from stores import aws, durable

_S3 = "s3://"


@dataclass(frozen=True)
class BackupLocation:
    address: str
    s3: aws.AwsSettings = field(default_factory=aws.AwsSettings)

    @contextmanager
    def writing(self, kind: str, scratch: Path) -> Iterator[IO[bytes]]:
        """The backup appears whole or not at all."""
        with self._explaining():
            if not self.address.startswith(_S3):
                with _replacing(self._path(), kind) as file:
                    yield file
                return
            with self._client() as (s3, bucket, key), tempfile.TemporaryFile(dir=scratch) as file:
                yield file
                file.seek(0)
                s3.upload_fileobj(file, bucket, key)

    @contextmanager
    def reading(self, scratch: Path) -> Iterator[IO[bytes]]:
        """A private copy, so that what is restored is what was verified."""
        with tempfile.TemporaryFile(dir=scratch) as copy:
            with self._explaining():
                if self.address.startswith(_S3):
                    with self._client() as (s3, bucket, key):
                        s3.download_fileobj(bucket, key, copy)
                else:
                    with self._path().open("rb") as file:
                        shutil.copyfileobj(file, copy)
            yield copy

    def _path(self) -> Path:
        if "://" in self.address:
            raise SetupError("A backup is a file, or s3://bucket/key.")
        return Path(self.address).expanduser().resolve()

    @contextmanager
    def _client(self) -> Iterator[tuple[Any, str, str]]:
        from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError

        bucket, _, key = self.address.removeprefix(_S3).partition("/")
        if not bucket or not key or key.endswith("/"):
            raise SetupError("Name the bucket and the object, as in s3://bucket/key.")
        try:
            yield aws.client("s3", self.s3), bucket, key
        except ClientError as error:
            answer = f"S3 answered {error.response['Error']['Code']} for {self.address}."
            is_ours = error.response["ResponseMetadata"]["HTTPStatusCode"] < 500
            raise (SetupError if is_ours else ConnectionError)(answer) from None
        except (ParamValidationError, ValueError):
            raise SetupError("The S3 bucket's name or the endpoint is not valid.") from None
        except BotoCoreError as error:
            raise ConnectionError(f"S3 cannot be used: {error}") from None

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except ConnectionError:
            raise
        except OSError as error:
            raise SetupError(f"{self.address} cannot be used: {error.strerror}.") from None


@contextmanager
def _replacing(path: Path, kind: str) -> Iterator[IO[bytes]]:
    is_other = path.is_file() and path.stat().st_size and archive.kind_of(path) != kind
    if path.exists() and (is_other or not path.is_file()):
        raise SetupError(f"{path} exists and is not a backup of the {kind}, so it is left alone.")
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".memwarden-", suffix=".partial")
    try:
        with open(descriptor, "w+b") as file:
            yield file
        durable.replace(path, draft=Path(partial))
    finally:
        Path(partial).unlink(missing_ok=True)
