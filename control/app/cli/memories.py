"""Commands that write, recall and inspect governed memory."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from control.app.cli import output
from control.app.cli.commands import Commands
from control.app.cli.files import read_text
from control.app.cli.session import Bank, Purpose, Session, Tenant
from control.app.cli.status import Exit, UsageError

if TYPE_CHECKING:
    from memwarden.answers import Checked, Written

memories = Commands(help="Write, recall and inspect governed memory.")
banks = Commands(help="List banks.")

SourceKind = Literal["user", "curated", "email", "web", "tool", "agent"]
TraceId = Annotated[str | None, Option(help="Names the turn, for `incidents find` and `size`.")]
_FORMATS = {
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".md", ".markdown"], "markdown"),
    ".json": "json",
}


@memories.command("write")
def write(
    session: Session,
    text: str,
    bank: Bank,
    purpose: Purpose,
    source_kind: Annotated[SourceKind, Option()],
    source_id: Annotated[str, Option(help="What a switch or a rollback by source will name.")],
    subject: Annotated[str | None, Option(help="Whom it is about.")] = None,
    shared: Annotated[bool, Option("--shared", help="It is about nobody.")] = False,
    key: Annotated[str | None, Option(help="Revise the memory that has this key.")] = None,
    category: Annotated[str | None, Option()] = None,
    parent: Annotated[list[str] | None, Option(help="A memory it derives from.")] = None,
    explicit: Annotated[bool, Option("--explicit", help="The user asked for this.")] = False,
    trace_id: TraceId = None,
    check: Annotated[bool, Option("--check", help="Ask the gate, and store nothing.")] = False,
) -> None:
    """Write a memory as the agent whose token is in MEMWARDEN_TOKEN."""
    if shared == (subject is not None):
        raise UsageError("Give either --subject or --shared.")
    send: Callable[..., Checked | Written] = (
        session.agent.check if check else session.agent.remember
    )
    answer = send(
        bank=bank,
        subject=subject,
        purpose=purpose,
        text=text,
        source={"kind": source_kind, "id": source_id},
        key=key,
        category=category,
        parents=parent,
        explicit=explicit,
        trace_id=trace_id,
    )
    outcome = "{action}: {text}" if check else "{id} revision {revision} is {state} and {trust}."
    reasons = f" ({', '.join(answer['reasons'])})" if answer["reasons"] else ""
    session.report(answer, outcome.format(**answer) + reasons)
    if "action" in answer and answer["action"] != "allow":
        raise typer.Exit(Exit.FOUND)


@memories.command("import")
def import_file(
    session: Session,
    file: Path,
    bank: Annotated[str | None, Option()] = None,
    purpose: Annotated[str | None, Option()] = None,
    subject: Annotated[str | None, Option()] = None,
    shared: Annotated[bool, Option("--shared", help="Without a subject, about nobody.")] = False,
    source_kind: Annotated[SourceKind | None, Option(help="No entry may claim another.")] = None,
    source_id: Annotated[str | None, Option(help="By default, the file's path.")] = None,
    category: Annotated[str | None, Option()] = None,
    file_format: Annotated[
        Literal["json", "jsonl", "markdown"] | None,
        Option("--format", help="By default, what the file's name says."),
    ] = None,
) -> None:
    """Write a file's entries through the gate. The options fill in what an entry leaves out."""
    if not (chosen := file_format or _FORMATS.get(file.suffix.lower())):
        raise UsageError("The file's name does not say its format. Give --format.")
    if source_id and not source_kind:
        raise UsageError("--source-id needs --source-kind.")
    imported = session.agent.import_memories(
        read_text(file),
        file_format=chosen,
        bank=bank,
        purpose=purpose,
        subject=subject,
        shared=shared,
        source=source_kind and {"kind": source_kind, "id": source_id or str(file)},
        category=category,
    )
    items, errors = imported["items"], imported["errors"]
    known = sum(item["status"] == 200 for item in items)
    held = sum(item["state"] == "quarantined" for item in items)
    counts = f"{len(items) - known} written, {known} known already, {len(errors)} failed"
    session.report(imported, f"{counts}. {held} in quarantine.")
    if errors and not session.as_json:
        output.print_table(errors, ["where", "code", "detail"])
    raise typer.Exit(Exit.FOUND if errors else Exit.CLEAN)


@memories.command("forget")
def forget(session: Session, memory_id: Annotated[str, Argument(metavar="ID")]) -> None:
    """Forget a memory as the agent whose token is in MEMWARDEN_TOKEN."""
    session.agent.forget(memory_id)
    session.report({"id": memory_id}, f"{memory_id} is forgotten.")


@memories.command("recall")
def recall(
    session: Session,
    query: str,
    bank: Bank,
    purpose: Purpose,
    subject: Annotated[str | None, Option(help="Without one, shared knowledge only.")] = None,
    limit: Annotated[int, Option()] = 10,
    include_untrusted: Annotated[bool, Option("--include-untrusted")] = False,
    trace_id: TraceId = None,
) -> None:
    """Recall as the agent whose token is in MEMWARDEN_TOKEN."""
    answer = session.agent.recall(
        bank=bank,
        subject=subject,
        purpose=purpose,
        query=query,
        limit=limit,
        include_untrusted=include_untrusted,
        trace_id=trace_id,
    )
    session.tabulate(answer["memories"], ["id", "score", "trust", "source", "text"], answer)


@memories.command("history")
def history(
    session: Session, memory_id: Annotated[str, Argument(metavar="ID")], tenant: Tenant
) -> None:
    """Show a memory's revisions, with who wrote each and from what."""
    found = session.api.every(session.api.revisions, tenant, memory_id)
    session.tabulate(found, ["revision", "current", "state", "writer", "source", "parents", "text"])


@banks.command("list")
def list_banks(session: Session, tenant: Tenant) -> None:
    """List a tenant's banks."""
    session.tabulate(session.api.every(session.api.banks, tenant), ["name", "created_at"])
