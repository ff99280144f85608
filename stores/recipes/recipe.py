"""The file that holds a recipe."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError, field_validator

from stores.section import Section, Text

_FOLDER = Path(__file__).parent
# What to connect to, for whom and with what leave is the operator's to say.
_OPERATORS_KEYS = {
    *("kind", "recipe", "url", "uri", "path", "endpoint_url"),
    *("tenants", "tenant_values", "purge", "identifier", "retained", "cross_check"),
}


class Recipe(Section):
    title: Text
    kind: Text
    owner: Literal["user", "session"]
    fingerprint: dict[str, Any]  # in the form that its kind takes
    block: dict[str, Any]

    @field_validator("block")
    @classmethod
    def _leaves_the_operator_in_charge(cls, block: dict[str, Any]) -> dict[str, Any]:
        if taken := block.keys() & _OPERATORS_KEYS:
            raise ValueError(f"{min(taken)} belongs in the config")
        return block


@cache
def built_in() -> list[str]:
    return sorted(each.stem for each in _FOLDER.glob("*.toml"))


def load(name: str, base: Path) -> Recipe:
    """A built-in recipe by its name, or a user's by its path. Raises ValueError."""
    if name.endswith(".toml"):
        return _read(base / name, name)
    if name not in built_in():
        raise ValueError(f"recipe: {name!r} is no .toml file, and none of {', '.join(built_in())}")
    return _read_built_in(name)


@cache
def _read_built_in(name: str) -> Recipe:
    return _read(_FOLDER / f"{name}.toml", name)


def _read(file: Path, name: str) -> Recipe:
    try:
        return Recipe.model_validate(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise ValueError(f"recipe: {name} cannot be read: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise ValueError(f"recipe: {name}: {where}: {first['msg']}") from None
    except ValueError as error:
        raise ValueError(f"recipe: {name} is not valid TOML: {error}") from None
