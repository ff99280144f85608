"""Gives a new database the schema of an old one."""

import re
from pathlib import Path

from stores.contract import StoreError
from stores.ladybug.graph import Graph, literal, quoted
from stores.rawfiles import read_raw

# The catalogue's entry for CREATE TYPE: its kind, then its name's length and the name.
_TYPE_ENTRY = re.compile(rb"\x29([\x01-\xff])\x00{7}(?=(.{1,255}))", re.DOTALL)


def named_types(path: Path) -> set[str]:
    """Whatever in the file looks like a type's name. No query lists them."""
    entries = (e for chunk in read_raw(path, "") for e in _TYPE_ENTRY.findall(chunk.content))
    names = (rest[: length[0]].decode(errors="replace") for length, rest in entries)
    return {name for name in names if name.isprintable()}


def copy_schema(old: Graph, new: Graph, folder: Path, type_names: set[str]) -> str:
    """Returns the script that adds the indexes. Drops edges from `old`, so call it last.

    The engine's export is the only source of multiplicities and of sequences' positions. It
    refuses a table that connects several pairs, and declares every table as a read-only view
    of the exported files. Both are undone here.
    """
    for name in type_names:
        if (kind := _resolved(old, name)) and not _resolved(new, name):
            new.run(f"CREATE TYPE {quoted(name)} AS {kind}")
    one_way = [
        f"CREATE REL TABLE {quoted(name)} (" for name, table in old.tables.items() if table.one_way
    ]
    _alter_further_pairs(old, old, "DROP")
    old.run(f"EXPORT DATABASE {literal(str(folder))} (schema_only=true)")
    view = f" WITH (storage = '{folder}', format = 'icebug-disk')"
    *tables, rest = (folder / "schema.cypher").read_bytes().decode().split(view)
    if len(tables) != len(old.tables) or any(" PARTITION BY " in each for each in tables):
        raise StoreError("the engine's export is not in the form that memwarden knows")
    for statement in (each.lstrip(";\n") for each in tables):
        is_one_way = statement.startswith(tuple(one_way))
        new.run(statement + (" WITH (storage_direction = 'fwd')" if is_one_way else ""))
    if rest := rest.strip(";\n"):
        new.run_script(rest)
    _alter_further_pairs(old, new, "ADD")
    for name, table in old.tables.items():
        if table.comment:
            new.run(f"COMMENT ON TABLE {quoted(name)} IS {literal(table.comment)}")
    return (folder / "index.cypher").read_bytes().decode().strip()


def outline(graph: Graph) -> object:
    """What must be the same in both databases. A sequence's start is not: it moves up."""
    properties = {
        name: [row[1:] for row in graph.run(f"CALL table_info({literal(name)}) RETURN *")]
        for name in graph.tables
    }
    macros = sorted(graph.run("CALL show_macros() RETURN *"))
    sequences = sorted(graph.run("CALL show_sequences() RETURN name, increment"))
    return graph.tables, properties, graph.indexes, macros, sequences


def _alter_further_pairs(old: Graph, graph: Graph, verb: str) -> None:
    for name, table in old.tables.items():
        for source, target in table.pairs[1:]:
            graph.run(
                f"ALTER TABLE {quoted(name)} {verb} FROM {quoted(source)} TO {quoted(target)}"
            )


def _resolved(graph: Graph, type_name: str) -> str | None:
    try:
        return str(graph.run(f"RETURN typeof(CAST(NULL AS {quoted(type_name)}))")[0][0])
    except RuntimeError:
        return None
