"""Lets commands share groups of options."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from functools import wraps
from typing import Any

import typer

from control.app.cli.session import Session


class Commands(typer.Typer):
    """A command's parameter whose type is a dataclass, such as `Session`, stands for that class's
    fields. Each becomes an option, and the command is given an instance."""

    def command(self, *args: Any, **settings: Any) -> Callable[[Any], Any]:
        register = super().command(*args, **settings)

        def add(command: Callable[..., None]) -> Callable[..., None]:
            @wraps(command)
            def run(**options: Any) -> None:
                _call(command, options)

            # The help lists a command's own options before those that all commands have.
            flat = sorted(_flattened(command), key=lambda each: each in _COMMON)
            run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
            run.__annotations__ = {each.name: each.annotation for each in flat}
            register(run)
            return command

        return add


def _flattened(function: Any) -> Iterator[inspect.Parameter]:
    for each in inspect.signature(function).parameters.values():
        if is_dataclass(each.annotation):
            yield from _flattened(each.annotation)
        else:
            yield each.replace(kind=each.KEYWORD_ONLY)


def _call(function: Any, options: Mapping[str, Any]) -> Any:
    arguments = {
        name: _call(each.annotation, options) if is_dataclass(each.annotation) else options[name]
        for name, each in inspect.signature(function).parameters.items()
    }
    return function(**arguments)


_COMMON = list(_flattened(Session))
