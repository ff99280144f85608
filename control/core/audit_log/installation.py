"""The installation's own log, for events that belong to no tenant."""

from sqlalchemy import select

from audit.log import create_log
from audit.models import heads
from control.base.db import Database

INSTALLATION = "@installation"  # stands where a tenant's id would, so no tenant may take it


def open_log(data: Database) -> None:
    with data.read() as connection:
        if connection.scalar(select(heads.c.origin).filter_by(tenant_id=INSTALLATION)):
            return
    with data.write() as connection:
        create_log(connection, INSTALLATION)
