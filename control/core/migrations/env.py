"""Alembic runs this file with the connection that `upgrade` passes it."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
