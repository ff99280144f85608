"""Exact matching, whatever the mapping.

A query only narrows: it must keep every document that could match, and may keep more. Each hit
is then compared by its `_source`.
"""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from stores.opensearch.cluster import Json
from stores.opensearch.indices import Index
from stores.rows import Row, Where, as_integers, flatten

DOCUMENT_ID = "_id"
MAX_TEXT_MATCHES = 20
_INTEGER_BITS = {"byte": 8, "short": 16, "integer": 32, "long": 64}


def narrowing(index: Index, where: Where) -> Json:
    clauses = [_clause(index, field, texts) for field, texts in where.items()]
    return {"bool": {"filter": [clause for clause in clauses if clause]}}


def row_of(hit: Json, fields: Sequence[str] = ()) -> Row:
    """To the server, a value and a list of that one value are the same."""
    source = hit.get("_source", {})
    values = {name: value for key in source for name, value in flatten(key, source[key])}
    for field in fields:
        if found := list(_values_at(source, field)):
            values[field] = found[0] if all(each == found[0] for each in found) else found
    return Row(values | {DOCUMENT_ID: hit["_id"]})


def rejected_in(hit: Json) -> Json:
    """The document in a failure store's wrapper, as if it had been indexed."""
    document = hit["_source"].get("document", {})
    return {"_id": document.get("id", hit["_id"]), "_source": document.get("source", {})}


def is_narrowed(index: Index, field: str) -> bool:
    return _clause(index, field, ["1"]) is not None


def is_own_field(index: Index, field: str) -> bool:
    """Whether the mapping shows that documents hold it, and not a copy or an alias of another."""
    mapped = _mapping_of(index, field)
    return bool(mapped) and mapped.get("type") != "alias" and field not in _copies(index.mapping)


def left_out(index: Index) -> list[str]:
    """The fields that are indexed, but not kept in `_source`. A vector names nobody."""
    fields = _fields_in(index.mapping, "")
    return [name for name, kind in fields if "vector" not in kind and _is_left_out(index, name)]


def why_unreadable(index: Index, field: str) -> str | None:
    source = index.mapping.get("_source", {})
    if source.get("enabled") is False:
        return "keeps no _source"
    if _is_left_out(index, field):
        return f"leaves {field} out of _source"
    mode = index.settings.get("index.mapping.source.mode", source.get("mode", ""))
    derived = index.settings.get("index.derived_source.enabled") == "true"
    if (derived or mode.lower() == "synthetic") and "normalizer" in _mapping_of(index, field):
        return f"rebuilds _source from the normalised values of {field}"
    return None


def _is_left_out(index: Index, field: str) -> bool:
    def covers(patterns: list[str]) -> bool:
        return any(fnmatchcase(field, p) or fnmatchcase(field, f"{p}.*") for p in patterns)

    source = index.mapping.get("_source", {})
    return covers(source.get("excludes", [])) or not covers(source.get("includes") or ["*"])


def _fields_in(mapping: Json, start: str) -> Iterator[tuple[str, str]]:
    for name, mapped in mapping.get("properties", {}).items():
        if "properties" in mapped:
            yield from _fields_in(mapped, f"{start}{name}.")
        else:
            yield start + name, mapped.get("type", "")


def _clause(index: Index, field: str, texts: Sequence[str]) -> Json | None:
    """None where only reading every document is sure."""
    if index.has_failures:
        return None
    if field == DOCUMENT_ID:
        return {"ids": {"values": list(texts)}}
    mapped = _mapping_of(index, field)
    forms = {f"{field}.{name}": form for name, form in mapped.get("fields", {}).items()}
    usable = {n: f for n, f in {field: mapped, **forms}.items() if f.get("index", True)}
    for name, form in sorted(usable.items(), key=lambda each: each[1].get("type") == "text"):
        if queries := _queries(name, form, texts):
            # A value is not indexed if it is past ignore_above, malformed, or older than the field.
            unindexed = {"bool": {"must_not": {"exists": {"field": name}}}}
            return {"bool": {"should": [*queries, unindexed], "minimum_should_match": 1}}
    return None


def _queries(name: str, form: Json, texts: Sequence[str]) -> list[Json]:
    kind, numbers = form.get("type", ""), as_integers(texts)
    spellings = [*texts, *(f"{number}.0" for number in numbers)]
    if kind == "keyword":  # a normaliser is applied to the terms too
        return [{"terms": {name: spellings}}]
    if kind in _INTEGER_BITS and len(numbers) == len(texts):
        fit = all(abs(number) < 2 ** (_INTEGER_BITS[kind] - 1) for number in numbers)
        return [{"terms": {name: numbers}}] if fit else []
    if kind == "text" and len(texts) <= MAX_TEXT_MATCHES:
        options = {
            "analyzer": form.get("analyzer", "default"),  # as indexed, not as searched
            "operator": "and",
            "zero_terms_query": "all",
            "auto_generate_synonyms_phrase_query": False,
        }
        return [{"match": {name: {"query": text, **options}}} for text in spellings]
    return []


def _mapping_of(index: Index, field: str) -> Json:
    """Empty if the field is unmapped, or lies in something that a plain query cannot enter."""
    mapped = index.mapping
    for part in field.split("."):
        if mapped.get("type", "object") != "object" or mapped.get("enabled") is False:
            return {}
        mapped = mapped.get("properties", {}).get(part, {})
    shadowed = field in {*index.mapping.get("runtime", ()), *index.mapping.get("derived", ())}
    return {} if shadowed else mapped


def _copies(mapping: Json) -> set[str]:
    inner = mapping.get("properties", {}).values()
    return set(mapping.get("copy_to", ())).union(*map(_copies, inner))


def _values_at(value: Any, path: str) -> Iterator[Any]:
    if isinstance(value, list):
        for each in value:
            yield from _values_at(each, path)
    elif not path:
        yield value
    elif isinstance(value, dict):
        for key, inner in value.items():  # a key may itself hold dots
            if path == key or path.startswith(f"{key}."):
                yield from _values_at(inner, path[len(key) + 1 :])
