"""Writes samples of today's stored formats: `python -m tests.formats.make NUMBER`.

Run it once when a format changes, with the next number. Samples that exist are never made again.
"""

import io
import json
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from audit import export
from control.assurance.backups import data
from control.assurance.backups.location import BackupLocation
from control.core.keys.cipher import Key
from tests.support.requests import Desk
from tests.support.world import PLACE, TENANT, open_world

HERE = Path(__file__).parent
ROOT_KEY = b"TEST KEY: it protects nothing.\n\n"
SOURCE = {"kind": "user", "id": "chat-1"}


def back_up(world, chain):
    file = world.data_dir.parent / f"{chain}.backup"
    data.create(world.warden.config, BackupLocation(str(file)), chain)


def fill(folder):
    """Returns the documents, by the name of each one's file."""
    with open_world(folder) as world:
        api, desk = world.admin, Desk(world)
        (folder / "agent.token").write_text(world.agent.token)
        world.write("Likes black tea", key="drink")
        tea = world.write("Likes green tea", key="drink", metadata={"cups": 2})
        world.write("Buys tea often", kind="agent", parents=[tea["id"]])
        world.write("The shop sells tea", None)
        world.write("Tea from a stopped source", source="https://evil.example/a")
        world.agent.client.write_file("/memories/a.md", "- Calls at nine\n", source=SOURCE, **PLACE)
        world.write("Held tea", "bob")
        world.write("Erased tea", "carol")
        world.consent(True)
        world.hold(subject="bob")
        back_up(world, "data")  # it has carol, whom a restore must not revive
        incident = api.open_incident(TENANT, source_domain="evil.example", reason="A sample")
        request = desk.carry_out("erase", "carol")
        desk.close(request)
        desk.open("access", "alice", reference="still-open")
        back_up(world, "keys")
        report = api.report_incident(TENANT, incident["id"])
        entries = [each.encode() for each in api.every(api.audit_entries, TENANT)]
        return {
            "receipt-{}.json": json.dumps(api.receipt(TENANT, desk.get(request)["erasure_id"])),
            "report-{}.json": json.dumps(report),
            "log-{}.jsonl": b"".join(
                export.lines(api.audit_checkpoint(TENANT)["checkpoint"], entries)
            ),
            "bundle-{}.zip": api.request_bundle(TENANT, request)["content"],
            "public-{}.pem": api.signing_key(),
        }


def packed(folder):
    def anonymous(member):
        if member.name.endswith(".lock"):
            return None
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:xz") as archive:
        archive.add(folder, ".", filter=anonymous)
    return content.getvalue()


def main(number):
    with (
        TemporaryDirectory() as scratch,
        patch("control.core.keys.kms.Key", wraps=Key) as local_kms,
    ):
        local_kms.generate = lambda: Key(ROOT_KEY)
        samples = fill(Path(scratch))
        assert {each.read_bytes() for each in Path(scratch, "data/kms").iterdir()} == {ROOT_KEY}
        samples["installation-{}.tar.xz"] = packed(scratch)
    for name, content in samples.items():
        with (HERE / name.format(number)).open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)


if __name__ == "__main__":
    main(int(sys.argv[1]))
