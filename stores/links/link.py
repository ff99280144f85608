"""Looks values up in a link. It only reads, and its errors name nobody."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from stores import deadline
from stores.attached import Watch
from stores.capabilities.guard import Guarded
from stores.contract import StoreError
from stores.identifiers import EMAIL_PATTERN, UUID_PATTERN, canonical
from stores.links import sqlite
from stores.links.settings import LinkSettings
from stores.links.table import Sought, Table
from stores.records import SilentError, is_silence
from stores.rows import as_text
from stores.sql.settings import sqlite_path

SAMPLE_ROWS = 200
_LONGEST_ID = 1024


class Doubt(NamedTuple):
    """Why a look-up that found nothing does not show that there is nothing."""

    text: str
    is_broken: bool = False  # it could not find anyone
    is_elsewhere: bool = False  # the value is where the link does not read it


class Link(Guarded):
    def __init__(self, settings: LinkSettings, base: Path, watch: Watch = nullcontext) -> None:
        """It connects to nothing yet."""
        self.settings, self._base, self._watch = settings, base, watch
        self._url = settings.url.get_secret_value()

    @property
    def site(self) -> str:
        """As `Coverage.site`."""
        if self.settings.is_sqlite:
            return str(sqlite_path(self._url, self._base))
        from stores.sql.postgresql.pages import site_of

        return site_of(self._url)

    def pairs(
        self, tenant: str, by: str, to: str, values: Collection[str], most: int
    ) -> list[tuple[str, str]]:
        """The canonical form of each value that column `by` has in any spelling, with what column
        `to` has beside it. It stops once it has more than `most`."""
        wanted, found = set(map(canonical, values)), dict[tuple[str, str], None]()
        with self._opened() as table:
            columns, sought = [table.column(by), table.column(to)], Sought.of(values)
            with self._select(table, [tenant], columns, sought) as rows:
                for first, second in rows:
                    if (value := _usual(first)) in wanted and (beside := _id_in(second, to)):
                        found[value, beside] = None
                    if len(found) > most:
                        break
        return list(found)

    def doubt(self, tenant: str, by: str, to: str, values: Collection[str] = ()) -> Doubt | None:
        """None if the same look-up would find someone else."""
        with self._opened() as table:
            columns, name = [table.column(by), table.column(to)], self.settings.table
            if not (sample := self._sample(table, [tenant], columns)):
                if not list(table.rows(f"SELECT 1 FROM {table.name} LIMIT 1")):
                    return Doubt(f"table {name} is empty")
                whose = f" of tenant {tenant}" if self.settings.tenant else ""
                text = f"no row{whose} in table {name} has both {by} and {to}"
                return Doubt(text, not self._sample(table, self.settings.tenants, columns))
            if other := self._other_column(table, tenant, columns, values):
                return Doubt(f"the id is in column {other}, not in {by}", is_elsewhere=True)
            if self._has_inside(table, tenant, columns[0], values):
                return Doubt(f"the address is inside a value of column {by}", is_elsewhere=True)
        forms = {form_of(_usual(row[0])) for row in sample}
        if self.settings.from_.get("email") == by and "email" not in forms:
            return Doubt(f"column {by} holds no email addresses", is_broken=True)
        if values and forms.isdisjoint(map(form_of, values)):
            return Doubt(f"no id given looks like those in column {by}")
        return None

    def _other_column(
        self, table: Table, tenant: str, but: Sequence[str], values: Collection[str]
    ) -> str | None:
        """A short number is in some column by chance, so it is not sought."""
        telling = {canonical(each) for each in values if form_of(each) != "number"}
        ours = [*but, *([table.column(self.settings.tenant)] if self.settings.tenant else [])]
        for column in (each for each in table.columns if telling and each not in ours):
            forms = {form_of(_usual(each)) for (each,) in self._sample(table, [tenant], [column])}
            if not forms.isdisjoint(map(form_of, telling)):
                with self._select(table, [tenant], [column], Sought.of(telling)) as rows:
                    if {_usual(each) for (each,) in rows} & telling:
                        return column
        return None

    def _has_inside(self, table: Table, tenant: str, column: str, values: Collection[str]) -> bool:
        """As in `Ann <ann@example.org>`, or in a list of addresses."""
        for address in Sought.of(values).emails:
            alone = re.compile(rf"(?<![\w.+-]){re.escape(address)}(?![\w-]|\.\w)")
            with self._select(table, [tenant], [column], address) as rows:
                if any(
                    e != address and alone.search(e.lower()) for e in (_usual(r[0]) for r in rows)
                ):
                    return True
        return False

    def _sample(
        self, table: Table, tenants: Sequence[str], columns: Sequence[str]
    ) -> list[tuple[Any, ...]]:
        with self._select(table, tenants, columns, None) as rows:
            return list(rows)

    def _select(
        self,
        table: Table,
        tenants: Sequence[str],
        columns: Sequence[str],
        sought: Sought | str | None,
    ) -> AbstractContextManager[Iterator[tuple[Any, ...]]]:
        """The rows that have all these columns, and in the first what is sought, or a text as
        a part. Or else a few."""
        read, parameters = list(map(table.read, columns)), list[Any]()
        conditions = [f"{each} <> ''" for each in read]
        if self.settings.tenant:
            column = table.column(self.settings.tenant)
            conditions.append(table.is_among(column, tenants, parameters))
        if isinstance(sought, str):
            conditions.append(table.contains(columns[0], sought, parameters))
        elif sought:
            conditions.append(table.has(columns[0], sought, parameters))
        query = f"SELECT {', '.join(read)} FROM {table.name} WHERE {' AND '.join(conditions)}"
        return closing(table.rows(query if sought else f"{query} LIMIT {SAMPLE_ROWS}", parameters))

    @contextmanager
    def _opened(self) -> Iterator[Table]:
        seconds = self.settings.timeout_seconds
        try:
            with self._watch(), self._guard(), deadline.of(seconds), self._connect() as table:
                yield table
        except StoreError as error:
            if is_silence(error):
                detail = f"it did not answer in time (timeout_seconds is {seconds:g})"
                raise SilentError(detail) from error
            raise

    def _connect(self) -> AbstractContextManager[Table]:
        if self.settings.is_sqlite:
            return sqlite.opened(sqlite_path(self._url, self._base), self.settings.table)
        from stores.links import postgresql

        return postgresql.opened(self._url, self.settings.table)


def form_of(value: str) -> str:
    if EMAIL_PATTERN.fullmatch(value):
        return "email"
    if UUID_PATTERN.fullmatch(value):
        return "uuid"
    return "number" if canonical(value).removeprefix("-").isdecimal() else "text"


def _text(stored: object) -> str:
    text = as_text(stored) or str(stored)
    if isinstance(stored, bytes) and len(stored) == 16 and not text.isprintable():
        return str(UUID(bytes=stored))
    return text.strip() if EMAIL_PATTERN.fullmatch(text.strip()) else text


def _usual(stored: object) -> str:
    return canonical(_text(stored))


def _id_in(stored: object, column: str) -> str | None:
    """What cannot be an id is an error, as passing it over would leave its records behind."""
    text = _text(stored)
    is_text = "\0" not in text and text.encode(errors="ignore").decode() == text
    if not is_text or len(text) > _LONGEST_ID or (text[:1], text[-1:]) == ("[", "]"):
        raise StoreError(f"column {column} holds a list, or something else that is not one id")
    return text if text.strip() else None
