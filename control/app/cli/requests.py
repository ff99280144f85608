"""Commands that take a privacy request from intake to evidence."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from control.app.cli import erasure, hits, output, request_documents, request_sheets, request_views
from control.app.cli.session import Json, Session, Subject, Tenant, with_session
from control.app.cli.status import Exit, UsageError

if TYPE_CHECKING:
    from memwarden.answers import Progress

requests = typer.Typer(help="Handle requests to erase, access or restrict a person's data.")
requests.command("import")(request_sheets.import_sheet)

Id = Annotated[str, Argument(metavar="ID", help="The request's id.")]
Aliases = Annotated[
    list[str] | None,
    Option(help="As email:a@example.org, or with a store's type, session:12. Repeatable."),
]
Shared = Annotated[list[str] | None, Option(help="An alias that others use too. Repeatable.")]
Origin = Annotated[str | None, Option(help="Where the aliases were learnt.")]
Told = Annotated[
    str | None, Option(help="When the subject was told, as 2026-03-31. By default today.")
]
Folder = Annotated[Path, Option(help="The folder to write the files to.")]
EvidenceFolder = Annotated[
    Path | None, Option(help="Write the letter, certificate and bundle to this folder.")
]


def _show(session: Session, tenant: str, request: "Progress") -> None:
    if session.as_json:
        output.print_json(request)
    else:
        request_views.show(request, tenant)


def _aliases(origin: str | None, *groups: tuple[list[str] | None, bool | None]) -> list[Json]:
    typed = [(each.partition(":"), shared) for given, shared in groups for each in given or []]
    if not all(colon for (_, colon, _), _ in typed):
        raise UsageError(
            "Give an alias with its type: id:VALUE, email:, phone:, name:, subject:, or the "
            "identifier of a store, as in session:12."
        )
    return [
        {"type": kind, "value": value, "origin": origin, "shared": shared}
        for (kind, _, value), shared in typed
    ]


@requests.command()
@with_session
def create(
    session: Session,
    tenant: Tenant,
    subject: Subject,
    type: Annotated[Literal["erase", "access", "restrict"], Option()],  # noqa: A002
    regime: Annotated[Literal["gdpr", "uk", "ccpa"], Option()],
    received: Annotated[str | None, Option(help="As 2026-03-31. By default today.")] = None,
    reference: Annotated[str | None, Option(help="Yours. It is kept, so no name.")] = None,
    channel: Annotated[str | None, Option(help="email, form, phone, post or in_person.")] = None,
    alias: Aliases = None,
    shared: Shared = None,
    origin: Origin = None,
) -> None:
    """Take in one request."""
    taken = session.api.open_request(
        tenant,
        subject,
        type=type,
        regime=regime,
        received=received,
        reference=reference,
        channel=channel,
        aliases=_aliases(origin, (alias, None), (shared, True)),
    )
    session.report(taken, taken["id"] or "")  # only a dry run has no id
    known = "" if taken["created"] else f"It was sent before, and is {taken['state']}. "
    output.note(f"{known}It is due {taken['due']}.")
    request_sheets.warn_of_future([taken])


@requests.command("list")
@with_session
def list_requests(
    session: Session,
    tenant: Tenant,
    subject: Annotated[
        str | None, Option(help="Only this subject's, even after an erasure.")
    ] = None,
    state: Annotated[str | None, Option(help="unverified, verified, started, closed…")] = None,
    overdue: Annotated[bool, Option("--overdue", help="Exits 1 if there are any.")] = False,
    as_csv: Annotated[bool, Option("--csv", help="Print the record of requests.")] = False,
) -> None:
    """List requests."""
    wanted = {"subject": subject, "state": state, "overdue": overdue, "limit": 1000}
    found = list(session.api.every(session.api.requests, tenant, **wanted))
    rows = found if session.as_json else map(request_views.as_row, found)
    if as_csv and not session.as_json:
        output.print_csv(rows, request_views.RECORD)
    else:
        session.tabulate(rows, request_views.COLUMNS)
    raise typer.Exit(Exit.FOUND if overdue and found else Exit.CLEAN)


@requests.command()
@with_session
def show(session: Session, request_id: Id, tenant: Tenant, out: EvidenceFolder = None) -> None:
    """Show how a request stands."""
    _conclude(session, tenant, request_id, out)


@requests.command()
@with_session
def acknowledge(session: Session, request_id: Id, tenant: Tenant, told: Told = None) -> None:
    """Record that its receipt was confirmed to the subject."""
    _show(session, tenant, session.api.acknowledge_request(tenant, request_id, told=told))


@requests.command()
@with_session
def identify(
    session: Session,
    request_id: Id,
    tenant: Tenant,
    method: Annotated[
        Literal["account", "email", "phone", "document", "in_person", "agent", "upstream"], Option()
    ],
    note: Annotated[str | None, Option()] = None,
    id_received: Annotated[
        str | None, Option(help="When proof that you asked for came. Restarts the UK's clock.")
    ] = None,
) -> None:
    """Record how the subject proved who they are."""
    checked = session.api.check_identity(
        tenant, request_id, method=method, note=note, id_received=id_received
    )
    _show(session, tenant, checked)


@requests.command()
@with_session
def aliases(
    session: Session,
    request_id: Id,
    tenant: Tenant,
    alias: Aliases = None,
    shared: Shared = None,
    own: Annotated[list[str] | None, Option(help="One that is surely the subject's alone.")] = None,
    remove: Annotated[list[str] | None, Option(help="One to take away.")] = None,
    origin: Origin = None,
) -> None:
    """Add aliases to a request, or remove some. Its preview and approvals become void."""
    person = session.api.request(tenant, request_id)["person"]
    earlier = [dict(each) for each in person["aliases"]] if person else []
    given = _aliases(origin, (alias, None), (shared, True), (own, False))
    named = {f"{each['type']}:{each['value']}": each for each in [*earlier, *given]}
    if not named.keys() >= set(remove or []):
        raise UsageError("--remove names an alias that the request does not have.")
    kept = [
        {field: each[field] for field in ("type", "value", "origin", "shared")}
        for name, each in named.items()
        if name not in (remove or [])
    ]
    _show(session, tenant, session.api.set_aliases(tenant, request_id, kept))


@requests.command("exclude")
@with_session
def set_exclusions(
    session: Session,
    request_id: Id,
    tenant: Tenant,
    exclude: hits.Owners = None,
    exclude_place: hits.Places = None,
    remove: Annotated[
        list[str] | None, Option(help="An owner or STORE=PLACE to take back.")
    ] = None,
) -> None:
    """Say that hits are not the subject. The preview and approvals become void."""
    if not (exclude or exclude_place or remove):
        raise UsageError("Give --exclude, --exclude-place or --remove.")
    owners, places = request_views.exclusions_of(session.api.request(tenant, request_id))
    if not {*owners, *places} >= set(remove or []):
        raise UsageError("--remove names an exclusion that the request does not have.")
    owners, places = (
        [each for each in dict.fromkeys(earlier + (more or [])) if each not in (remove or [])]
        for earlier, more in ((owners, exclude), (places, exclude_place))
    )
    asked = hits.exclusions(owners, places)
    request = session.api.set_exclusions(tenant, request_id, **asked)
    _show(session, tenant, request)
    if request["state"] == "started":
        output.note("They count from the next `memwarden requests retry`.")


@requests.command()
@with_session
def extend(
    session: Session,
    request_id: Id,
    tenant: Tenant,
    reason: Annotated[str, Option()],
    told: Told = None,
) -> None:
    """Take the one extension that the law allows."""
    _show(session, tenant, session.api.extend_request(tenant, request_id, reason=reason, told=told))


@requests.command()
@with_session
def restrict(session: Session, request_id: Id, tenant: Tenant) -> None:
    """Keep the subject's memories from agents while the request is decided."""
    _show(session, tenant, session.api.restrict(tenant, request_id))


@requests.command()
@with_session
def restrictions(session: Session, tenant: Tenant) -> None:
    """List the restrictions in force."""
    found = session.api.every(session.api.restrictions, tenant)
    session.tabulate(found, ["id", "identifiers", "placed_at"])


@requests.command()
@with_session
def lift(
    session: Session,
    request_id: Id,
    tenant: Tenant,
    told: Annotated[str, Option(help="When the subject was told, which must come first.")],
) -> None:
    """Lift a request's restriction."""
    session.api.lift_restriction(tenant, request_id, told=told)
    session.report({"id": request_id}, "The restriction is lifted.")


@requests.command()
@with_session
def preview(session: Session, request_id: Id, tenant: Tenant) -> None:
    """Count what each store holds of the subject, and show what lies beyond its mapping."""
    _follow(session, tenant, session.api.preview_request(tenant, request_id))


@requests.command()
@with_session
def approve(
    session: Session,
    request_id: Id,
    tenant: Tenant,
    preview: Annotated[str | None, Option(help="The id of the preview that you read.")] = None,
) -> None:
    """Approve a request. The last approval carries it out, and an erasure cannot be undone."""
    _follow(session, tenant, session.api.approve_request(tenant, request_id, preview=preview))


@requests.command()
@with_session
def retry(session: Session, request_id: Id, tenant: Tenant) -> None:
    """Search again, make a new export, and take an incomplete erasure up again."""
    _follow(session, tenant, session.api.retry_request(tenant, request_id))


def _follow(session: Session, tenant: str, request: "Progress") -> None:
    if request["erasure_id"]:
        erasure.ended(session, tenant, [request["erasure_id"]])
        request = session.api.request(tenant, request["id"])
    _show(session, tenant, request)
    raise typer.Exit(request_views.status_of(request))


@requests.command()
@with_session
def mentions(session: Session, request_id: Id, tenant: Tenant) -> None:
    """List other people's records that mention the subject."""
    found = list(session.api.every(session.api.mentions, tenant, request_id, limit=1000))
    session.tabulate(found, ["id", "store", "subject", "state", "proposed", "text"])
    if not session.as_json and any(each["state"] == "pending" for each in found):
        decide = f"memwarden requests decide {request_id} MENTION... --tenant {shlex.quote(tenant)}"
        output.note(f"Next: {decide} --action redact, delete, keep or attest")


@requests.command()
@with_session
def decide(
    session: Session,
    request_id: Id,
    mention_ids: Annotated[list[str], Argument(metavar="MENTION...")],
    tenant: Tenant,
    action: Annotated[Literal["redact", "delete", "keep", "attest"], Option()],
    reason: Annotated[str | None, Option(help="Needed to keep. It goes into the letter.")] = None,
    also: Annotated[list[str] | None, Option(help="Another phrase to redact. Repeatable.")] = None,
) -> None:
    """Redact mentions, delete their records, keep them, or attest a change made by hand."""
    decided = session.api.decide_mentions(
        tenant, request_id, mention_ids, action=action, reason=reason, also=also
    )["items"]
    session.tabulate(decided, ["id", "state", "detail"])
    raise typer.Exit(Exit.FOUND if any(each["detail"] for each in decided) else Exit.CLEAN)


@requests.command()
@with_session
def task(
    session: Session,
    request_id: Id,
    tenant: Tenant,
    recipient: Annotated[str, Option(help="Who must be told.")],
    confirmed_by: Annotated[str | None, Option(help="Who said that it is done.")] = None,
) -> None:
    """Add an outside recipient, or record that one has confirmed."""
    noted = session.api.note_task(tenant, request_id, recipient, confirmed_by=confirmed_by)
    _show(session, tenant, noted)


@requests.command()
@with_session
def export(session: Session, request_id: Id, tenant: Tenant, out: Folder) -> None:
    """Write the copy of the subject's data, as JSON and as a page."""
    request_documents.prepare(out)
    saved = request_documents.save_export(session, tenant, request_id, out)
    session.report(
        {"files": saved}, f"Wrote {' and '.join(saved)}. Delete them once they are sent."
    )


@requests.command()
@with_session
def refuse(
    session: Session,
    request_id: Id,
    tenant: Tenant,
    ground: Annotated[str, Option(help="Such as identity_unproven, excessive or legal_claims.")],
    reason: Annotated[str, Option(help="For the letter.")],
    out: EvidenceFolder = None,
) -> None:
    """End a request without carrying it out."""
    if out:
        request_documents.prepare(out)
    session.api.refuse_request(tenant, request_id, ground=ground, reason=reason)
    _conclude(session, tenant, request_id, out)


@requests.command()
@with_session
def close(
    session: Session,
    request_id: Id,
    tenant: Tenant,
    partial: Annotated[bool, Option("--partial", help="Despite what is outstanding.")] = False,
    out: EvidenceFolder = None,
) -> None:
    """End a request that was carried out."""
    if out:
        request_documents.prepare(out)
    session.api.close_request(tenant, request_id, partial=partial)
    _conclude(session, tenant, request_id, out)


def _conclude(session: Session, tenant: str, request_id: str, folder: Path | None) -> None:
    _show(session, tenant, session.api.request(tenant, request_id))
    if folder:
        request_documents.prepare(folder)
        for path in request_documents.save_evidence(session, tenant, request_id, folder):
            output.note(f"Wrote {path}.")


@requests.command()
@with_session
def settings(
    session: Session,
    tenant: Tenant,
    two_person: Annotated[bool | None, Option(help="Destruction needs two approvers.")] = None,
    controller: Annotated[str | None, Option(help="Who answers, as letters name it.")] = None,
    contact: Annotated[str | None, Option(help="Where people can reply.")] = None,
    recipient: Annotated[
        list[str] | None, Option(help="Who else gets people's data. Give all, or '' for none.")
    ] = None,
    alias_type: Annotated[
        list[str] | None, Option(help="As in 'crm case=upper pattern=C[0-9]+'. Repeatable.")
    ] = None,
    ccpa_mentions: Annotated[bool | None, Option(help="Look for mentions under ccpa.")] = None,
    export_days: Annotated[int | None, Option(help="How long an export is kept.")] = None,
) -> None:
    """Print the tenant's settings for requests, and change those that are given."""
    earlier = session.api.request_settings(tenant)
    types: Json = dict(earlier["alias_types"])
    for name, *rules in filter(None, map(str.split, alias_type or [])):
        types[name.lower()] = dict(rule.partition("=")[::2] for rule in rules)
    given = {
        "two_person": two_person,
        "controller": controller,
        "contact": contact,
        "recipients": recipient and list(filter(None, recipient)),
        "alias_types": types,
        "ccpa_mentions": ccpa_mentions,
        "export_days": export_days,
    }
    wanted = earlier | {name: value for name, value in given.items() if value is not None}
    changes = wanted != earlier
    output.print_json(session.api.set_request_settings(tenant, wanted) if changes else earlier)
