"""The `memwarden` command."""

import atexit
import gc
import os
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from control.app.cli import (
    auditlog,
    audits,
    backups,
    clock,
    erasure,
    evidence,
    governance,
    holds,
    identity,
    incidents,
    indexes,
    keys,
    memories,
    output,
    requests,
    rollbacks,
    setup,
    snapshots,
    stores,
    switches,
    verifying,
)
from control.app.cli.commands import Commands
from control.app.cli.session import Installation
from control.app.cli.status import Exit, UsageError
from control.base.errors import Problem, SetupError

app = Commands(
    help="Govern agents' memory, roll back poison, and erase a person with signed proof.",
    epilog="Exit status: 0 clean, 1 something remains or was refused, 2 wrong usage or config, "
    "3 something could not be checked.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 100},
)


@app.command()
def demo(
    data_dir: Annotated[Path | None, Option(help="Keep the demo's files in this folder.")] = None,
    serve: Annotated[bool, Option("--serve", help="Then show its data in the console.")] = False,
    port: Annotated[int, Option(min=1, max=65535, help="For --serve, on loopback.")] = 8750,
) -> None:
    """Show a rollback and a proven erasure, on real stores."""
    from control.app.demo.show import run

    raise typer.Exit(Exit.CLEAN if run(data_dir, port if serve else None) else Exit.FOUND)


@app.command()
def serve(
    installation: Installation,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8750,
    workers: Annotated[int, Option(min=1, max=64, help="How many processes to run.")] = 1,
    tls_cert: Annotated[Path | None, Option(help="Serve HTTPS with this PEM chain.")] = None,
    tls_key: Annotated[Path | None, Option(help="Its key, if that is in another file.")] = None,
) -> None:
    """Run the HTTP API and the console."""
    from control.access.tokens.service import ADMIN_TOKEN_FILE
    from control.app.server import server

    loaded = installation.load()

    def announce() -> None:
        scheme = "https" if tls_cert else "http"
        output.note(f"Serving on {scheme}://{host}:{port}. The console is at /console.")
        output.note("The API's reference is at /docs.")
        if (token_file := loaded.data_dir / ADMIN_TOKEN_FILE).exists():
            output.note(f"The admin token is in {token_file}.")

    server.serve(loaded, server.Address(host, port, tls_cert, tls_key), workers, announce)


@app.command()
def migrate(installation: Installation) -> None:
    """Create both databases, or bring them up to this version. It makes no key and runs no job."""
    from control.base import locks
    from control.core.audit_log.installation import open_log
    from control.core.warden import open_databases

    loaded = installation.load()
    with (
        open_databases(loaded, create=True) as (data, _),
        locks.held(data, loaded.data_dir, "start"),
    ):
        open_log(data)
    output.note("Both databases are up to date.")


for command in (
    setup.init,
    erasure.erase,
    verifying.verify,
    erasure.signing_key,
    snapshots.diff,
    rollbacks.rollback,
    governance.apply,
):
    app.command()(command)
setup.tenants.command()(erasure.offboard)
for name, group in {
    "requests": requests.requests,
    "erasures": erasure.erasures,
    "holds": holds.holds,
    "register": holds.register,
    "stores": stores.stores,
    "alerts": identity.alerts,
    "incidents": incidents.incidents,
    "switches": switches.switches,
    "snapshots": snapshots.snapshots,
    "rollbacks": rollbacks.rollbacks,
    "memories": memories.memories,
    "quarantine": governance.quarantine,
    "banks": memories.banks,
    "audit": auditlog.audit,
    "findings": audits.findings,
    "clock": clock.clock,
    "evidence": evidence.evidence,
    "backup": backups.backup,
    "keys": keys.keys,
    "index": indexes.index,
    "tenants": setup.tenants,
    "tokens": setup.tokens,
    "identities": identity.identities,
    "purposes": setup.purposes,
    "consents": setup.consents,
    "policy": governance.policy,
    "retention": governance.retention,
}.items():
    app.add_typer(group, name=name, no_args_is_help=True)


def start() -> None:
    """The installed command."""
    # Loading makes many objects that last, and Python would walk them again and again, and at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    main()


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # it reports every closed connection
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="memwarden")
    except Exception as error:
        status, message = _explain(error)
        output.note(f"Error: {message}")
        sys.exit(status)


def _explain(error: Exception) -> tuple[Exit, str]:
    from control.base.logs import configure_logging, log_failure
    from memwarden import ApiError, Unreachable

    match error:
        case UsageError() | SetupError():
            return Exit.USAGE, str(error)
        case UnicodeEncodeError() if any(error.object in each for each in sys.argv):
            return Exit.USAGE, "An argument is not valid UTF-8."
        case ApiError(status=403) if error.code != "role_forbidden":
            return Exit.FOUND, str(error)
        case ApiError() if error.status < 500 and error.status != 429:
            return Exit.USAGE, str(error)
        case ApiError() | Unreachable() | Problem() | ConnectionError():
            return Exit.UNCHECKED, str(error)
    configure_logging()
    log_failure("command failed", error)
    return Exit.UNCHECKED, f"memwarden stopped with {type(error).__name__}. Nothing is confirmed."
