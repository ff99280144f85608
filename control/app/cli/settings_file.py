"""Reads the YAML file of a tenant's purposes, retention and gate rules."""

import json
from datetime import date, datetime
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from control.app.cli.files import read_text
from control.app.cli.session import Json
from control.app.cli.status import UsageError

MAX_CHARACTERS = 1_000_000
SECTIONS = ("purposes", "retention", "gate")
# Below these, the keys are the tenant's own names. Every other key is ours, in any letter case.
_NAME_TABLES = {"purposes", "tools"}
_KEYWORDS = {
    *("basis", "tier", "strategy", "on_withdrawal", "mode", "action", "unlisted_tools"),
    *("distrusted", "denied", "source_kinds", "user", "curated", "agent"),
}
_SWITCHES = {"training", "names"}
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def read_settings(path: Path, tenant: str | None) -> tuple[str, Json]:
    """The tenant, and the file's sections as JSON."""
    document = _load(path)
    if not isinstance(document, dict):
        raise UsageError(f"{path} must hold one or more of {', '.join(SECTIONS)}.")
    if empty := [name for name, section in document.items() if section is None]:
        raise UsageError(f"{path}: {empty[0]} is empty. Leave it out, or write {{}} for nothing.")
    settings = _tidy(document, "")
    named = settings.pop("tenant", tenant)
    if not isinstance(named, str):
        raise UsageError("Give --tenant, or a tenant in the file, in quotes if it is a number.")
    if tenant not in (None, named):
        raise UsageError(f"{path} is for the tenant {named}, and --tenant names another.")
    if not settings or not settings.keys() <= set(SECTIONS):
        raise UsageError(
            f"{path} must hold one or more of {', '.join(SECTIONS)}, and no other key."
        )
    return named, settings


def _load(path: Path) -> Any:
    text = read_text(path)
    too_large = UsageError(
        f"{path} is longer than {MAX_CHARACTERS:,} characters, aliases included."
    )
    if len(text) > MAX_CHARACTERS:
        raise too_large
    try:
        document = YAML(typ="safe", pure=True).load(text)
        pieces, size = [], 0
        for piece in json.JSONEncoder(default=_time).iterencode(document):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_CHARACTERS:
                raise too_large
        return json.loads("".join(pieces))
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{path}{line}: not valid YAML: {error.problem}.") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise UsageError(f"{path} is not plain YAML: {str(error).splitlines()[0]}.") from None


def _time(value: object) -> str:
    """As in YAML, a time without a zone is in UTC, and a date is the start of that day."""
    if isinstance(value, datetime):
        return value.isoformat() + ("" if value.tzinfo else "Z")
    if isinstance(value, date):
        return f"{value}T00:00:00Z"
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def _tidy(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return [_tidy(each, key) for each in value]
    if isinstance(value, dict) and key in _NAME_TABLES:
        return {name: _tidy({} if inner is None else inner, "") for name, inner in value.items()}
    if isinstance(value, dict):
        folded = {name.strip().lower(): inner for name, inner in value.items()}
        if len(folded) < len(value):
            raise UsageError("A key is given twice, in different letter case.")
        return {name: _tidy(inner, name) for name, inner in folded.items() if inner is not None}
    if isinstance(value, str) and key in _SWITCHES:
        return _TRUTH.get(value.lower(), value)
    return value.strip().lower() if isinstance(value, str) and key in _KEYWORDS else value
