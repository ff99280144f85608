"""The options that name writes by where and when they came from."""

from typing import Annotated

from typer import Option

from control.app.cli import times

Source = Annotated[str | None, Option(help="Writes from this source id.")]
SourceDomain = Annotated[
    str | None, Option(help="Writes from URLs and addresses at this domain or below it.")
]
SourcePrefix = Annotated[str | None, Option(help="Writes from source ids that begin so.")]
Writer = Annotated[str | None, Option(help="Writes by the token of this name.")]
Since = Annotated[str | None, times.past("Writes from then on.")]
Until = Annotated[str | None, times.end("Writes up to then.")]
