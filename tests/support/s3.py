"""SeaweedFS and MinIO from conda-forge, and buckets filled as another program would fill them."""

import json
import os
import secrets
import socket
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.processes import eventually, listening
from tests.support.programs import installed
from tests.support.stores import Filled
from tests.support.world import TENANT

SECRET = "testsecret123"
ACTIONS = {
    "testkey": ["Admin", "Read", "Write", "List", "Tagging"],
    "reader": ["Read", "List"],
    "writer": ["Write"],
}


@contextmanager
def seaweedfs():
    """Yields the S3 endpoint and the folder of the server's files."""
    with tempfile.TemporaryDirectory(prefix="memwarden-s3-") as scratch:
        home = Path(scratch)
        (home / "data").mkdir()
        identities = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": may}
            for key, may in ACTIONS.items()
        ]
        (home / "s3.json").write_text(json.dumps({"identities": identities}))
        parts = [f"{p}.port{g}" for p in ("s3", "master", "volume", "filer") for g in ("", ".grpc")]
        ports = list(islice(_quiet_ports(), len(parts)))
        command = [
            *(installed("seaweedfs") / "bin/weed", "server", "-s3", "-dir=data"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=8", "-volume.max=1000", "-volume.preStopSeconds=0"),
            *("-s3.port.iceberg=0", "-s3.config=s3.json"),
            *(f"-{part}={number}" for part, number in zip(parts, ports, strict=True)),
        ]
        with listening(command, ports[0], home / "log", cwd=home) as process:
            endpoint = f"http://127.0.0.1:{ports[0]}"
            eventually(lambda: _takes_writes(endpoint))
            yield endpoint, home / "data"
            process.kill()  # a clean stop takes many seconds


class Minio(ExitStack):
    def __init__(self, home):
        super().__init__()
        self._home, self._port = home, next(_quiet_ports())
        self.endpoint = f"http://127.0.0.1:{self._port}"
        self.restart()

    def restart(self):
        self.close()
        program = installed("minio-server") / "bin/minio"
        command = [program, "server", self._home / "data", "--address", f"127.0.0.1:{self._port}"]
        variables = dict.fromkeys(("MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"), "off")
        variables |= {"MINIO_ROOT_USER": "testkey", "MINIO_ROOT_PASSWORD": SECRET}
        variables |= {"HOME": self._home, "PATH": os.defpath}
        with ExitStack() as starting:
            log = self._home / "log"
            starting.enter_context(listening(command, self._port, log, env=variables))
            eventually(lambda: _takes_writes(self.endpoint))
            self.push(starting.pop_all())


def _quiet_ports():
    """The server binds some ports late, so they lie below those that the system hands out."""
    for port in range(20_000 + secrets.randbelow(10_000), 32_000):
        with suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield port


def _takes_writes(endpoint):
    client = boto3.client("s3", endpoint_url=endpoint)
    try:
        name = f"ready-{secrets.token_hex(4)}"
        client.create_bucket(Bucket=name)
        return client.put_object(Bucket=name, Key="key", Body=b"body")
    except (BotoCoreError, ClientError):
        return False


class S3Bucket(Filled):
    best = "deleted"

    def __init__(self, endpoint, *, versioned=True, locking=False):
        self.endpoint, self.name = endpoint, f"notes-{secrets.token_hex(6)}"
        self.client = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1")
        self.ask("create_bucket", **({"ObjectLockEnabledForBucket": True} if locking else {}))
        if versioned and not locking:
            self.set_versioning("Enabled")

    def ask(self, request, **arguments):
        return getattr(self.client, request)(Bucket=self.name, **arguments)

    def set_versioning(self, status):
        self.ask("put_bucket_versioning", VersioningConfiguration={"Status": status})

    def config(self, **more):
        block = {"kind": "s3", "bucket": self.name, "endpoint_url": self.endpoint}
        return {**block, "layout": "{tenant}/{subject}/", "tenants": [TENANT], **more}

    def remove(self):
        self.ask("delete_bucket")

    def exists(self):
        return self.name in [each["Name"] for each in self.client.list_buckets()["Buckets"]]

    def put(self, key, body="text", **more):
        return self.ask("put_object", Key=key, Body=body.encode(), **more).get("VersionId")

    def begin_upload(self, key):
        upload = self.ask("create_multipart_upload", Key=key)["UploadId"]
        self.ask("upload_part", Key=key, UploadId=upload, PartNumber=1, Body=b"a part")

    def key_of(self, note):
        return f"{note.tenant}/{note.subject}/{note.number}.md"

    def fill(self, notes):
        for note in notes:
            self.put(self.key_of(note), note.text)
        return self

    add = fill

    def delete_natively(self, notes):
        for note in notes:
            self.ask("delete_object", Key=self.key_of(note))

    def listed(self, request, *kinds):
        pages = self.client.get_paginator(request).paginate(Bucket=self.name)
        return [each for page in pages for kind in kinds for each in page.get(kind, [])]

    def entries(self):
        """The key of each version, delete marker and unfinished upload."""
        entries = self.listed("list_object_versions", "Versions", "DeleteMarkers")
        entries += self.listed("list_multipart_uploads", "Uploads")
        return sorted(each["Key"] for each in entries)

    def read(self, key, **version):
        return self.ask("get_object", Key=key, **version)["Body"].read().decode()

    def contents(self):
        return sorted(
            (*each["Key"].split("/")[:2], self.read(each["Key"], VersionId=each["VersionId"]))
            for each in self.listed("list_object_versions", "Versions")
        )

    def decoded(self):
        """What any version can still give. The service's own files are out of memwarden's reach."""
        return repr(self.contents()).encode()
