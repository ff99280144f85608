"""Writes the types of the SDK's answers from the OpenAPI document: python -m tools.sdk_answers"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from control.app.local import open_local
from control.core.settings.config import Config, Settings

Json = dict[str, Any]

OUTPUT = Path(__file__).parents[1] / "client/memwarden/answers.py"
HEAD = '''\
# Generated from the OpenAPI document by `python -m tools.sdk_answers`. Do not edit.
"""The types of the API's answers. At run time each is a plain dict."""

from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar, final

Item = TypeVar("Item")

class Page(TypedDict, Generic[Item]):
    items: list[Item]
    next: str | None

class Empty(TypedDict):
    """An answer without a body."""

@final
class File(TypedDict):
    content: bytes
    media_type: str

class Downloaded(TypedDict):
    size: int
'''
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
# The document calls a field with a default optional, but the server sends all except these.
SOMETIMES_LEFT_OUT = {"ProblemBody": ["retry_after"]}
SHARED_FIELDS = 3  # with fewer, two types may well begin alike by chance


class Types:
    def __init__(self, document: Json) -> None:
        self._schemas = document["components"]["schemas"]
        self._aliases: dict[str, str] = {}
        self._classes: dict[str, list[str]] = {}  # each after those that it names
        self._final: set[str] = set()
        self.answers = {
            (method.upper(), route): self._answer(operation["responses"])
            for route, operations in sorted(document["paths"].items())
            if route.startswith("/v1/")  # the SDK calls no other
            for method, operation in sorted(operations.items())
        }

    def module(self) -> str:
        parts = [HEAD, *(f"{name} = {values}" for name, values in self._aliases.items())]
        written: dict[str, str] = {}
        for name in self._classes:
            self._write(name, written)
        parts += written.values()
        command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(OUTPUT)]
        return subprocess.check_output(command, input="\n".join(parts), text=True)

    def _write(self, name: str, written: dict[str, str]) -> None:
        """A class extends the largest one whose fields it begins with."""
        fields = self._classes[name]
        bases = {
            base: its
            for base, its in self._classes.items()
            if SHARED_FIELDS <= len(its) < len(fields)
            and fields[: len(its)] == its
            and base not in self._final
        }
        base, inherited = max(bases.items(), key=lambda e: len(e[1]), default=("TypedDict", []))
        if bases:
            self._write(base, written)
        own = fields[len(inherited) :]
        final = "@final\n" if name in self._final else ""
        written[name] = "\n    ".join([f"{final}class {name}({base}):", *own])

    def _answer(self, responses: Json) -> str:
        types = []
        for status, response in responses.items():
            if status.startswith("2"):
                bodies = response.get("content", {}).values()
                types += [self._type(body["schema"]) for body in bodies] or ["Empty"]
        return self._union(sorted(types))

    def _union(self, types: list[str]) -> str:
        # A checker tells TypedDicts apart by `"key" in answer` only if they are final.
        if len(choices := set(types) - {"None"}) > 1:
            self._final |= choices
        return " | ".join(dict.fromkeys(types))

    def _type(self, schema: Json) -> str:
        match schema:
            case {"$ref": reference}:
                return self._named(reference.rpartition("/")[2])
            case {"anyOf": choices}:
                return self._union([self._type(each) for each in choices])
            case {"const": value}:
                return f"Literal[{value!r}]"
            case {"enum": values}:
                return f"Literal{values!r}"
            case {"format": "binary"}:
                return "File"
            case {"type": "array", "items": items}:
                return f"list[{self._type(items)}]"
            case {"type": "object"}:
                patterns = schema.get("patternProperties", {}).values()
                values = next(iter(patterns), schema.get("additionalProperties"))
                return f"dict[str, {self._type(values) if isinstance(values, dict) else 'Any'}]"
            case {"type": str(scalar)} if scalar in SCALARS:
                return SCALARS[scalar]
        if schema.keys() <= {"title", "description"}:
            return "Any"
        raise ValueError(f"No type is known for {json.dumps(schema)}.")

    def _named(self, key: str) -> str:
        schema, name = self._schemas[key], key.removesuffix("-Output")
        if "properties" not in schema:
            self._aliases[name] = self._type(schema)
            return name
        fields = {field: self._type(each) for field, each in schema["properties"].items()}
        if name.startswith("Page_") and fields.keys() == {"items", "next"}:
            return "Page" + fields["items"].removeprefix("list")
        for field in SOMETIMES_LEFT_OUT.get(name, ()):
            fields[field] = f"NotRequired[{fields[field]}]"
        self._classes[name] = [f"{field}: {of}" for field, of in fields.items()]
        return name


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        config = Config(settings=Settings(), base=Path(scratch), data_dir=Path(scratch, "data"))
        with open_local(config, create=True) as local:
            OUTPUT.write_text(Types(local.app.openapi()).module())


if __name__ == "__main__":
    main()
