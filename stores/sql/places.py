"""Where in a database a recipe's tables are, and under which names."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from stores.contract import MisfitError, StoreError
from stores.guessing import guess_owner
from stores.sql.census import SqlCensus
from stores.sql.database import Database
from stores.sql.fingerprint import SqlFingerprint, Tables

if TYPE_CHECKING:
    from stores.recipes.recipe import Recipe


def places_in(db: Database, recipe: "Recipe") -> list[dict[str, Any]]:
    """For each, the keys that a block with this recipe needs beside its URL."""
    fingerprint = SqlFingerprint.model_validate(recipe.fingerprint)
    try:
        with db.session(dict):
            schemas = db.schemas()
        return [
            {key: value for key, value in keys.items() if value}
            for schema, tables in schemas.items()
            for names in _namings(fingerprint, tables)
            if (fields := _owner_key(db, recipe, schema, names)) is not None
            for keys in [{"db_schema": schema, "table_names": names, "fields": fields}]
        ]
    except Exception as error:
        if cause := db.explain(error):
            raise StoreError(cause) from None
        raise


def _namings(fingerprint: SqlFingerprint, tables: Tables) -> Iterator[dict[str, str]]:
    for names in fingerprint.namings(tables):
        columns = {name: tables.get(names.get(name, name), ()) for name in fingerprint.tables}
        with suppress(MisfitError):
            if fingerprint.present(columns.__getitem__):
                yield names


def _owner_key(
    db: Database, recipe: "Recipe", schema: str, names: dict[str, str]
) -> dict[str, str] | None:
    """Inside JSON, the application chooses the owner's key. None if its rows have no owners."""
    table, usual = recipe.block.get("table", ""), recipe.block.get("fields", {}).get("subject", "")
    if "." not in usual:
        return {}
    name = ".".join(filter(None, [schema, names.get(table, table)]))
    with db.session(lambda: {name: {usual: "subject"}}), db.reading():
        census = SqlCensus(db.tables[name])
        if not any(census.sample(1)) or any(row.text_of(usual) for row in census.sample(2000)):
            return {}
        owner = guess_owner(census)
    return {"subject": owner[0]} if owner else None
