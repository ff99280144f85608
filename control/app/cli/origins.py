"""The options that name writes by where and when they came from."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from control.app.cli import times


@dataclass
class Sources:
    source: Annotated[str | None, Option(help="Writes from this source id.")] = None
    source_domain: Annotated[
        str | None, Option(help="Writes from URLs and addresses at this domain or below it.")
    ] = None
    source_prefix: Annotated[str | None, Option(help="Writes from source ids that begin so.")] = (
        None
    )


@dataclass
class Period:
    since: Annotated[str | None, times.past("Writes from then on.")] = None
    until: Annotated[str | None, times.end("Writes up to then.")] = None


Writer = Annotated[str | None, Option(help="Writes by the token of this name.")]
