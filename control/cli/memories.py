"""Commands that write, recall and inspect governed memory."""

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from control.cli import output
from control.cli.session import Bank, Purpose, Session, Tenant, with_session
from control.cli.status import UsageError

memories = typer.Typer(help="Write, recall and inspect governed memory.")
banks = typer.Typer(help="List banks.")


@memories.command("write")
@with_session
def write(
    session: Session,
    text: str,
    bank: Bank,
    purpose: Purpose,
    source_kind: Annotated[Literal["user", "curated", "email", "web", "tool", "agent"], Option()],
    source_id: Annotated[str, Option(help="What a switch or a rollback by source will name.")],
    subject: Annotated[str | None, Option(help="Whom it is about.")] = None,
    shared: Annotated[bool, Option("--shared", help="It is about nobody.")] = False,
    key: Annotated[str | None, Option(help="Revise the memory that has this key.")] = None,
    category: Annotated[str | None, Option()] = None,
    parent: Annotated[list[str] | None, Option(help="A memory it derives from.")] = None,
) -> None:
    """Write a memory as the agent whose token is in MEMWARDEN_TOKEN."""
    if shared == (subject is not None):
        raise UsageError("Give either --subject or --shared.")
    written = session.agent.remember(
        bank=bank,
        subject=subject,
        purpose=purpose,
        text=text,
        source={"kind": source_kind, "id": source_id},
        key=key,
        category=category,
        parents=parent,
    )
    session.report(written, "{id} revision {revision} is {state} and {trust}.".format(**written))


@memories.command("recall")
@with_session
def recall(
    session: Session,
    query: str,
    bank: Bank,
    purpose: Purpose,
    subject: Annotated[str | None, Option(help="Without one, shared knowledge only.")] = None,
    limit: Annotated[int, Option()] = 10,
    include_untrusted: Annotated[bool, Option("--include-untrusted")] = False,
) -> None:
    """Recall as the agent whose token is in MEMWARDEN_TOKEN."""
    answer = session.agent.recall(
        bank=bank,
        subject=subject,
        purpose=purpose,
        query=query,
        limit=limit,
        include_untrusted=include_untrusted,
    )
    if session.as_json:
        output.print_json(answer)
    else:
        output.print_table(answer["memories"], ["id", "score", "trust", "source", "text"])


@memories.command("history")
@with_session
def history(
    session: Session, memory_id: Annotated[str, Argument(metavar="ID")], tenant: Tenant
) -> None:
    """Show a memory's revisions, with who wrote each and from what."""
    found = session.api.every(session.api.revisions, tenant, memory_id)
    session.tabulate(found, ["revision", "current", "state", "writer", "source", "parents", "text"])


@banks.command("list")
@with_session
def list_banks(session: Session, tenant: Tenant) -> None:
    """List a tenant's banks."""
    session.tabulate(session.api.every(session.api.banks, tenant), ["name", "created_at"])
