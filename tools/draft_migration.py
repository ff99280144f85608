"""Print the operations that the models need beyond the migrations, as the start of a new one:
`python -m tools.draft_migration data` or `keys`."""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from alembic.autogenerate import produce_migrations, render_python_code
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

import control.app.server.app  # noqa: F401  (imports every model)
from control.base.db import Database
from control.core.keys.models import KeyStoreModel
from control.core.migrations.upgrade import upgrade
from control.core.migrations.versions import Chain

METADATA = {"data": SQLModel.metadata, "keys": KeyStoreModel.metadata}


def draft(chain: Chain) -> str | None:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Database(None, Path(folder), Path(folder, "draft.db"))) as database,
    ):
        upgrade(database, chain)
        with database.read() as connection:
            script = produce_migrations(MigrationContext.configure(connection), METADATA[chain])
    operations = script.upgrade_ops
    return None if operations.is_empty() else render_python_code(operations, render_as_batch=True)


if __name__ == "__main__":
    print(draft(sys.argv[1]) or "The migrations match the models.")
