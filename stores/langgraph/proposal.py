"""Proposes the block of a database from a sample of its namespaces and threads."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from stores.addresses import database_url, inspecting
from stores.census import varying_in
from stores.guessing import likeliest
from stores.identifiers import canonical
from stores.langgraph import values
from stores.langgraph.namespace_guess import guess_namespaces
from stores.langgraph.schema import CHECKPOINTS, ITEMS, Dialect, Schema, database_at
from stores.layout_guess import guess_layouts
from stores.owner_guess import owner_layout
from stores.rows import Fields, Row, as_text
from stores.scopes import Scopes
from stores.settings import Proposal, Skipped
from stores.sql.database import Database

CHECKPOINTS_READ = 5000  # from each end of the table
NAMESPACES_AT_ONCE, MOST_READS = 250, 20
_THREAD = "thread_id"
_EMPTY = "it is empty, so nothing shows whose its records will be; look again once it has some"


def propose(address: str, base: Path) -> list[Proposal]:
    url = database_url(address)
    db, dialect = database_at(url, base)
    with inspecting(), db.session(dict):
        schema = Schema(db, dialect)
        prefixes = list(_prefixes(db, dialect)) if schema.of_items else []
        runs = _runs(db, dialect) if schema.of_threads else []
    keys = list(dict.fromkeys(key for run in runs for key in run.values if run.text_of(key)))
    subject, scopes = likeliest("subject", keys), _scopes(runs, keys)
    tenant = next(iter(scopes), None)
    items = guess_namespaces(prefixes, _values(runs, subject), _values(runs, tenant))
    block: dict[str, Any] = {}
    skipped = items.skipped + [Skipped(ITEMS, _EMPTY)] * bool(schema.of_items and not prefixes)
    if items.personal:
        block["namespaces"] = items.personal
    if len(scopes) > 1:
        reason = f"both {scopes[0]} and {scopes[1]} set users apart, and `threads` has one tenant"
        skipped.append(Skipped(CHECKPOINTS, reason))
    elif runs:
        ids = _values(runs, _THREAD)
        owner = {"subject": subject} if subject else {"layout": _layout(ids, items.people)}
        block["threads"] = owner | ({"tenant": tenant} if tenant else {})
    elif schema.of_threads:
        skipped.append(Skipped(CHECKPOINTS, _EMPTY))
    if not block:
        return [*skipped] or [Skipped(ITEMS, "all of its namespaces seem to be nobody's")]
    shared = {"shared_namespaces": items.shared} if items.shared else {}
    threads = block.get("threads", {})
    has_tenant = bool(tenant) or "{tenant}" in threads.get("layout", "")
    if threads and items.personal and has_tenant != ("{tenant}" in items.personal[0]):
        # Only a block that is all by tenant can be given to several.
        of_items = {"url": url, "namespaces": items.personal, **shared}
        return [of_items, {"url": url, "threads": threads}, *skipped]
    return [{"url": url, **block, **shared}, *skipped]


def _prefixes(db: Database, dialect: Dialect) -> Iterator[str]:
    """Past a first label that has many namespaces it jumps ahead, and so meets the rare ones."""
    after = ""
    for _ in range(MOST_READS):
        literal = "'{}'".format(after.replace("'", "''"))
        query = f"""WITH RECURSIVE seen(last, n) AS (
            SELECT CAST({literal} AS TEXT), 0 UNION ALL
            SELECT (SELECT prefix FROM {ITEMS} WHERE {dialect.next_prefix} LIMIT 1), n + 1
            FROM seen WHERE last IS NOT NULL AND n < {NAMESPACES_AT_ONCE}
        ) SELECT last FROM seen WHERE n > 0 AND last IS NOT NULL ORDER BY n"""
        page = [as_text(prefix) or "" for (prefix,) in db.query(query)]
        yield from page
        if len(page) < NAMESPACES_AT_ONCE:
            return
        first, last = (each.partition(".")[0] for each in (page[0], page[-1]))
        after = f"{last}/" if first == last else page[-1]  # the slash sorts just after the dot


def _runs(db: Database, dialect: Dialect) -> list[Row]:
    """The metadata of some checkpoints, each with its thread's id."""
    runs = []
    for order in ("ASC", "DESC"):
        some = f"ORDER BY thread_id {order} LIMIT {CHECKPOINTS_READ}"
        for thread, text in db.query(dialect.metadata(some)):
            metadata = values.decode("json", text)
            flat = metadata.items() if isinstance(metadata, dict) else ()
            runs.append(Row({k: v for k, v in flat if "." not in k} | {_THREAD: thread}))
    return runs


def _values(runs: list[Row], key: str | None) -> set[str]:
    return {value for run in runs if (value := run.text_of(key))}


def _scopes(runs: list[Row], keys: list[str]) -> list[str]:
    """The key for the tenant, then any that sets users apart even within one tenant."""
    scopes = Scopes(Fields(id=_THREAD, subject=_THREAD))
    named = list(filter(None, [likeliest("tenant", keys), *scopes.among(keys)]))
    tenant = max(named, key=lambda key: len(_values(runs, key)) > 1, default=None)
    return [tenant, *varying_in(runs, scopes, tenant)] if tenant else []


def _layout(ids: Collection[str], people: Collection[str]) -> str:
    for separator in (each for each in ":|/#" if all(each in id_ for id_ in ids)):
        for template in guess_layouts(sorted(ids), separator):
            if template.startswith("{tenant}") and template.endswith(separator):
                owners = {each.split(separator)[0] for each in ids}
                if owners.isdisjoint(people):  # else the "tenants" are the people
                    return template
    subjects = set(map(canonical, people))
    return owner_layout(ids, by_session=True, subjects=subjects) or "{subject}"
