"""The tables and columns that a recipe expects of a database. No I/O."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Self

from pydantic import model_validator

from stores.contract import MisfitError
from stores.scopes import is_scope, stem
from stores.section import Section, Text

Tables = Mapping[str, Collection[str]]  # the columns of each


class SqlFingerprint(Section):
    tables: dict[Text, Text]  # the columns of each, between spaces. One with ? may be missing
    optional: list[Text] = []  # noqa: RUF012
    # The tables that applications rename, and whose columns are telling enough to know them by.
    renamable: list[Text] = []  # noqa: RUF012

    @model_validator(mode="after")
    def _names_its_own_tables(self) -> Self:
        if unknown := {*self.optional, *self.renamable} - self.tables.keys():
            raise ValueError(f"{min(unknown)} is not in its tables")
        return self

    def present(self, columns_of: Callable[[str], Collection[str]]) -> set[str]:
        """Those of its tables that are there. Raises `MisfitError`."""
        found = {table: columns for table in self.tables if (columns := columns_of(table))}
        if missing := self.tables.keys() - found.keys() - set(self.optional):
            raise MisfitError(f"table {min(missing)} does not exist")
        for table, columns in found.items():
            lacking, extra = self._differences(table, columns)
            if lacking:
                raise MisfitError(f"table {table} has no column {min(lacking)}")
            # A row goes whole, so a new column matters only if it may say whose the row is.
            if owners := [each for each in extra if is_scope(each) or stem(each) == "userid"]:
                raise MisfitError(f"table {table} has a column {min(owners)}, which is not known")
        return set(found)

    def namings(self, tables: Tables) -> Iterator[dict[str, str]]:
        """The ways in which its tables may have been renamed among these."""
        alike = {
            name: [
                other
                for other, columns in tables.items()
                if other not in self.tables and not any(self._differences(name, columns))
            ]
            for name in self.renamable
        }
        if len(self.tables) == 1:
            yield {}
            yield from ({name: other} for name, others in alike.items() for other in others)
        else:  # where several tables fit one, nothing says which of them belong together
            yield {n: its[0] for n, its in alike.items() if len(its) == 1 and n not in tables}

    def _differences(self, table: str, columns: Collection[str]) -> tuple[set[str], set[str]]:
        known, actual = self.tables[table].lower().split(), set(map(str.lower, columns))
        needed = {each for each in known if not each.endswith("?")}
        return needed - actual, actual - {each.removesuffix("?") for each in known}
