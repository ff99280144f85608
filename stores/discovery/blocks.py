"""Turns what was found into blocks of the config file: named, and without secrets."""

import re
from collections.abc import Collection, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

import tomli_w
from pydantic import BaseModel, SecretStr

from stores.discovery.found import Block, Found, masked
from stores.links.settings import LinkSettings
from stores.settings import _without_secrets

_GENERAL = {"", "subject"}


class Named(NamedTuple):
    name: str
    block: Block  # without secrets
    variables: list[str]  # which must supply those


def name_stores(stores: list[Found], taken: Collection[str]) -> Iterator[Named]:
    names = set(taken)
    for found in stores:
        block = found.block
        file = "" if "://" in found.address else Path(masked(found.address, found.owners)).stem
        words = (Path(block.get("recipe", "")).stem, *map(block.get, ("table", "collection")))
        wish = next((e for w in (*words, file) if (e := _slug(w)) not in _GENERAL), block["kind"])
        yield _named("stores", free_name(wish, names), block, found.settings)


def name_links(links: list[Block], taken: Collection[str]) -> Iterator[Named]:
    names = set(taken)
    for block in links:
        wish = _slug(block["table"]) or "link"
        if wish in names:
            wish += f"-{next(iter(block['to']))}"
        yield _named("links", free_name(wish, names), block, LinkSettings.model_validate(block))


def free_name(wish: str, taken: set[str]) -> str:
    """It is added to `taken`. A variable's name tells neither case nor _ from - apart."""
    spelt = set(map(_slug, taken))
    wishes = (f"{wish}-{number}" if number > 1 else wish for number in count(1))
    name = next(each for each in wishes if _slug(each) not in spelt)
    taken.add(name)
    return name


def as_toml(heading: str, block: Block) -> str:
    """A line for each key, as people write a block."""
    return "".join([f"[{heading}]\n", *(f"{_pair(*each)}\n" for each in block.items())])


def _pair(key: str, value: object) -> str:
    return f"{key if re.fullmatch('[A-Za-z0-9_-]+', key) else _inline(key)} = {_inline(value)}"


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_pair(*each) for each in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")


def _slug(text: str | None) -> str:
    return re.sub("[^a-z0-9]+", "-", (text or "").lower())[:40].strip("-")


def _named(section: str, name: str, block: Block, settings: BaseModel) -> Named:
    marked = {
        key: SecretStr(each) if isinstance(getattr(settings, key, None), SecretStr) else each
        for key, each in block.items()
    }
    shown = _without_secrets(marked)
    if "password" in block:  # some kinds take no user without one
        shown.pop("user", None)
    variables = [
        f"MEMWARDEN_{section}__{name}__{'__'.join(path)}".upper().replace("-", "_")
        for path in _differences(block, shown)
    ]
    return Named(name, shown, variables)


def _differences(block: Block, shown: Block) -> Iterator[list[str]]:
    for key, each in block.items():
        if isinstance(each, dict):
            yield from ([key, *path] for path in _differences(each, shown[key]))
        elif each != shown.get(key):
            yield [key]
