"""Wrote `spellings.tar.xz`, with the last release that took each spelling for another subject.

Today's code would write another thing, so never run it again.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from control.core.keys.cipher import Key
from tests.formats.make import HERE, ROOT_KEY, back_up, packed
from tests.support.applications import Memo, Table, attached

UUID = "0a1b2c3d-0000-4000-8000-00000000000f"


def fill(folder):
    app = Table(folder).fill({1: Memo("copied", "aLice@example.org"), 2: Memo("kept", "bob")})
    with attached(folder, app, recheck_days=3650) as site:
        world = site.world
        site.snapshot()
        app.drop(1)
        bobs = world.write("bob", "bob")["id"]
        world.write("alice own", "alIce@example.org")
        world.write("alice derived", "aliCe@example.org", kind="agent", parents=[bobs])
        world.consent(True, "ALICE@EXAMPLE.ORG")
        world.consent(True, "cArol@example.org")

        for name in ("dave@example.org", "erin@example.org", "eRin@example.org", UUID):
            world.write(f"held {name[:4]}", name)
        world.hold(subject="dAve@example.org")

        world.erase("frank@example.org", "fRank@example.org")
        world.admin.reopen("acme", "fRank@example.org")
        world.write("frank is back", "fRank@example.org")

        for name in ("gina@example.org", "gIna@example.org"):
            world.write(f"waiting {name[:4]}", name)
        world.hold(subject="gina@example.org")
        world.erase("gina@example.org")

        back_up(world, "data")
        world.hold(subject="eRin@example.org")
        world.hold(subject=UUID.upper())
        back_up(world, "keys")
    (folder / "memwarden.toml").unlink()


if __name__ == "__main__":
    with (
        TemporaryDirectory() as scratch,
        patch("control.core.keys.kms.Key", wraps=Key) as local_kms,
    ):
        local_kms.generate = lambda: Key(ROOT_KEY)
        fill(Path(scratch))
        with (HERE / "spellings.tar.xz").open("xb") as file:
            file.write(packed(scratch))
