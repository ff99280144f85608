"""Commands: show the clock, and accept one that has jumped ahead."""

from typing import Annotated

import typer
from typer import Argument

from control.app.cli.commands import Commands
from control.app.cli.session import Session
from control.app.cli.status import Exit

clock = Commands(help="See whether the system's clock has jumped ahead, and accept it.")


@clock.command()
def show(session: Session) -> None:
    """Show the time by which holds end and data expires."""
    found = session.api.clock()
    days = found["ahead_seconds"] // 86_400
    doubt = f" A system clock has jumped {days:,} day(s) ahead, and is not believed."
    session.report(found, f"The time is {found['time']}.{doubt if days else ''}")
    raise typer.Exit(Exit.FOUND if days else Exit.CLEAN)


@clock.command()
def accept(session: Session, today: Annotated[str, Argument(help="As YYYY-MM-DD.")]) -> None:
    """Believe the system's clock. All that is due by it then ends or is destroyed."""
    found = session.api.accept_clock(today=today)
    session.report(found, f"The time is {found['time']}.")
