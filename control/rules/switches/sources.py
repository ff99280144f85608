"""Which source ids a domain or a prefix names. No I/O.

`domains_of` and `stems_of` are part of the stored format: a change needs a re-index.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate, islice
from typing import Annotated
from urllib.parse import unquote

from pydantic import AfterValidator

from control.base.inputs import MAX_IDENTIFIER_BYTES, Identifier

SOURCE_SCOPES = ("source", "source_domain", "source_prefix")
PATTERN_SCOPES = SOURCE_SCOPES[1:]
MAX_LABELS = 8
MAX_STEMS = 6

_NAME = r"[\w-]++(?:[.\u3002][\w-]++)+"
_IN_URL = re.compile(rf"://(?:[^/?#\\]*@)?({_NAME})")
_IN_ADDRESS = re.compile(rf"@({_NAME})(?![\w.+-]*@)")
_BARE = re.compile(rf"(?<![\w-])({_NAME})")
_SEPARATOR = re.compile(r"[\W_]")


def matches(scope: str, target: str, source_id: str) -> bool:
    if scope == "source_domain":
        return target in domains_of(source_id)
    return source_id.startswith(target) if scope == "source_prefix" else source_id == target


def targets_naming(scope: str, source_id: str) -> Iterable[str]:
    """All for which `matches` holds, for when only a target's hash is at hand."""
    if scope == "source_prefix":
        return accumulate(source_id[:MAX_IDENTIFIER_BYTES])
    return domains_of(source_id) if scope == "source_domain" else [source_id]


def domains_of(source_id: str) -> set[str]:
    """A URL's host, else the domains of mail addresses, else the first name with a dot in it.
    Each comes with its parent domains."""
    if in_url := _IN_URL.search(source_id):
        hosts = [in_url[1]]
    else:
        hosts = _IN_ADDRESS.findall(unquote(source_id)) or _BARE.findall(source_id)[:1]
    names = (_canonical(host).split(".")[-MAX_LABELS:] for host in hosts)
    return {".".join(labels[at:]) for labels in names for at in range(len(labels) - 1)}


def stems_of(source_id: str) -> list[str]:
    """The empty prefix, and the first few that end with a separator."""
    ends = islice(_SEPARATOR.finditer(source_id), MAX_STEMS)
    return ["", *(source_id[: separator.end()] for separator in ends)]


def as_domain(given: str) -> str:
    name = given.strip().lstrip("*@.").removesuffix(".")
    if not re.fullmatch(_NAME, name) or _canonical(name).count(".") >= MAX_LABELS:
        raise ValueError(f"must be a domain such as example.com, of at most {MAX_LABELS} labels")
    return _canonical(name)


def _canonical(host: str) -> str:
    with suppress(UnicodeError):
        host = host.encode("idna").decode()
    return host.lower()


Domain = Annotated[Identifier, AfterValidator(as_domain)]
