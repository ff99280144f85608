"""The options that commands share, and the API client that those options lead to."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from control.app.cli import output
from control.app.cli.status import UsageError

if TYPE_CHECKING:
    from control.app.local import Local
    from memwarden import Client

Json = dict[str, Any]
Tenant = Annotated[str, Option(help="The tenant's id.")]
Bank = Annotated[str, Option(help="The bank's name.")]
Subject = Annotated[str, Option(help="The person's id, compared exactly.")]
Purpose = Annotated[str, Option(help="A declared purpose.")]
Yes = Annotated[bool, Option("--yes", help="Do not ask for confirmation.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be done, and change nothing.")]
ConfigFile = Annotated[
    Path | None,
    Option(
        envvar="MEMWARDEN_CONFIG", help="The config file. By default, memwarden.toml if present."
    ),
]
DataDir = Annotated[Path | None, Option(help="The data folder. By default, memwarden-data.")]
Url = Annotated[str | None, Option(help="Use this server, with the token in MEMWARDEN_TOKEN.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


@dataclass
class Session:
    resources: ExitStack
    config: ConfigFile = None
    data_dir: DataDir = None
    url: Url = None
    as_json: AsJson = False

    @cached_property
    def local(self) -> "Local":
        from control.app.local import open_local
        from control.core.settings.config import load_config

        config = load_config(self.config, self.data_dir)
        return self.resources.enter_context(open_local(config, lazy=True))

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

    def tabulate(self, items: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
        if self.as_json:
            output.print_json({"items": list(items), "next": None})
        else:
            output.print_table(items, columns)

    def _remote(self, url: str) -> "Client":
        from memwarden import Client

        if not url.startswith(("http://", "https://")):
            raise UsageError("--url must start with http:// or https://.")
        return self.resources.enter_context(Client(url, timeout=600))


def with_session(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared options. It takes the session as its first argument."""
    own = list(inspect.signature(command).parameters.values())[1:]
    shared = list(inspect.signature(Session).parameters.values())[1:]

    @wraps(command)
    def run(**options: Any) -> None:
        with ExitStack() as resources:
            session = Session(resources, *(options.pop(each.name) for each in shared))
            command(session, **options)

    run.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in own + shared}
    return run


def require_someone_to_ask(refusal: str, *, as_json: bool) -> None:
    if as_json or not sys.stdin.isatty():
        raise UsageError(refusal)


def read_text(path: Path) -> str:
    try:
        return read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
