"""The options that commands share, and the API client that those options lead to."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Context, Option

from control.app.cli import output
from control.app.cli.status import UsageError

if TYPE_CHECKING:
    from control.app.local import Local
    from control.core.settings.config import Config
    from memwarden import Client

Json = dict[str, Any]
Tenant = Annotated[str, Option(help="The tenant's id.")]
Bank = Annotated[str, Option(help="The bank's name.")]
Subject = Annotated[str, Option(help="The person's id, compared exactly.")]
Purpose = Annotated[str, Option(help="A declared purpose.")]
Yes = Annotated[bool, Option("--yes", help="Do not ask for confirmation.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be done, and change nothing.")]
Url = Annotated[str | None, Option(help="Use this server, with the token in MEMWARDEN_TOKEN.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


Answer = TypeVar("Answer")


@dataclass
class Installation:
    config: Annotated[
        Path | None,
        Option(
            envvar="MEMWARDEN_CONFIG",
            help="The config file. By default, memwarden.toml if present.",
        ),
    ] = None
    data_dir: Annotated[
        Path | None, Option(help="The data folder. By default, memwarden-data.")
    ] = None

    def load(self) -> "Config":
        from control.core.settings.config import load_config

        return load_config(self.config, self.data_dir)


@dataclass
class Session:
    context: Context  # closes what the session opens, when the command ends
    installation: Installation
    url: Url = None
    as_json: AsJson = False

    @cached_property
    def local(self) -> "Local":
        from control.app.local import open_local

        return self.context.with_resource(open_local(self.installation.load(), lazy=True))

    @cached_property
    def api(self) -> "Client":
        return self.local.client() if self.url is None else self._remote(self.url)

    @cached_property
    def agent(self) -> "Client":
        """An agent's scope comes from its token, with or without a server."""
        return self.local.client(own_token=True) if self.url is None else self._remote(self.url)

    def run_jobs(self) -> None:
        """Without a server, the command does the work that it has caused."""
        if self.url is None:
            self.local.run_jobs()

    def report(self, answer: object, message: str) -> None:
        output.report(answer, message, as_json=self.as_json)

    def show(self, answer: Answer, for_people: Callable[[Answer], None]) -> None:
        (output.print_json if self.as_json else for_people)(answer)

    def tabulate(
        self, rows: Iterable[Mapping[str, Any]], columns: Sequence[str], answer: object = None
    ) -> None:
        """As JSON, the rows are one page, unless the `answer` that they come from is given."""
        if self.as_json:
            output.print_json(answer or {"items": list(rows), "next": None})
        else:
            output.print_table(rows, columns)

    def _remote(self, url: str) -> "Client":
        from memwarden import Client

        if not url.startswith(("http://", "https://")):
            raise UsageError("--url must start with http:// or https://.")
        return self.context.with_resource(Client(url, timeout=600))


def require_someone_to_ask(refusal: str, *, as_json: bool) -> None:
    if as_json or not sys.stdin.isatty():
        raise UsageError(refusal)
