"""Commands that take a privacy request from intake to evidence."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from control.app.cli import erasure, hits, output, request_documents, request_sheets, request_views
from control.app.cli.commands import Commands
from control.app.cli.session import Json, Session, Subject, Tenant
from control.app.cli.status import Exit, UsageError

if TYPE_CHECKING:
    from memwarden import Client
    from memwarden.answers import Progress

requests = Commands(help="Handle requests to erase, access or restrict a person's data.")
requests.command("import")(request_sheets.import_sheet)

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


@dataclass
class OneRequest:
    """The request that a command is about, and the ways for that command to end."""

    session: Session
    request_id: Annotated[str, Argument(metavar="ID", help="The request's id.")]
    tenant: Tenant

    def __post_init__(self) -> None:
        self.ids = self.tenant, self.request_id

    @property
    def api(self) -> "Client":
        return self.session.api

    def fetch(self) -> "Progress":
        return self.api.request(*self.ids)

    def show(self, progress: "Progress") -> None:
        self.session.show(progress, lambda each: request_views.show(each, self.tenant))

    def follow(self, progress: "Progress") -> None:
        """Wait for its erasure, if it has one, and exit with the status."""
        if progress["erasure_id"]:
            erasure.ended(self.session, self.tenant, [progress["erasure_id"]])
            progress = self.fetch()
        self.show(progress)
        raise typer.Exit(request_views.status_of(progress))

    def conclude(self, folder: Path | None) -> None:
        self.show(self.fetch())
        if folder:
            request_documents.prepare(folder)
            for path in request_documents.save_evidence(self.api, *self.ids, folder):
                output.note(f"Wrote {path}.")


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
def show(request: OneRequest, out: EvidenceFolder = None) -> None:
    """Show how a request stands."""
    request.conclude(out)


@requests.command()
def acknowledge(request: OneRequest, told: Told = None) -> None:
    """Record that its receipt was confirmed to the subject."""
    request.show(request.api.acknowledge_request(*request.ids, told=told))


@requests.command()
def identify(
    request: OneRequest,
    method: Annotated[
        Literal["account", "email", "phone", "document", "in_person", "agent", "upstream"], Option()
    ],
    note: Annotated[str | None, Option()] = None,
    id_received: Annotated[
        str | None, Option(help="When proof that you asked for came. Restarts the UK's clock.")
    ] = None,
) -> None:
    """Record how the subject proved who they are."""
    checked = request.api.check_identity(
        *request.ids, method=method, note=note, id_received=id_received
    )
    request.show(checked)


@requests.command()
def aliases(
    request: OneRequest,
    alias: Aliases = None,
    shared: Shared = None,
    own: Annotated[list[str] | None, Option(help="One that is surely the subject's alone.")] = None,
    remove: Annotated[list[str] | None, Option(help="One to take away.")] = None,
    origin: Origin = None,
) -> None:
    """Add aliases to a request, or remove some. Its preview and approvals become void."""
    person = request.fetch()["person"]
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
    request.show(request.api.set_aliases(*request.ids, kept))


@requests.command("exclude")
def set_exclusions(
    request: OneRequest,
    more: hits.Exclusions,
    remove: Annotated[
        list[str] | None, Option(help="An owner or STORE=PLACE to take back.")
    ] = None,
) -> None:
    """Say that hits are not the subject. The preview and approvals become void."""
    if not (more.exclude or more.exclude_place or remove):
        raise UsageError("Give --exclude, --exclude-place or --remove.")
    owners, places = request_views.exclusions_of(request.fetch())
    if not {*owners, *places} >= set(remove or []):
        raise UsageError("--remove names an exclusion that the request does not have.")
    owners, places = (
        [each for each in dict.fromkeys(earlier + (added or [])) if each not in (remove or [])]
        for earlier, added in ((owners, more.exclude), (places, more.exclude_place))
    )
    asked = hits.Exclusions(owners, places).body()
    progress = request.api.set_exclusions(*request.ids, **asked)
    request.show(progress)
    if progress["state"] == "started":
        output.note("They count from the next `memwarden requests retry`.")


@requests.command()
def extend(request: OneRequest, reason: Annotated[str, Option()], told: Told = None) -> None:
    """Take the one extension that the law allows."""
    request.show(request.api.extend_request(*request.ids, reason=reason, told=told))


@requests.command()
def restrict(request: OneRequest) -> None:
    """Keep the subject's memories from agents while the request is decided."""
    request.show(request.api.restrict(*request.ids))


@requests.command()
def restrictions(session: Session, tenant: Tenant) -> None:
    """List the restrictions in force."""
    found = session.api.every(session.api.restrictions, tenant)
    session.tabulate(found, ["id", "identifiers", "placed_at"])


@requests.command()
def lift(
    request: OneRequest,
    told: Annotated[str, Option(help="When the subject was told, which must come first.")],
) -> None:
    """Lift a request's restriction."""
    request.api.lift_restriction(*request.ids, told=told)
    request.session.report({"id": request.request_id}, "The restriction is lifted.")


@requests.command()
def preview(request: OneRequest) -> None:
    """Count what each store holds of the subject, and show what lies beyond its mapping."""
    request.follow(request.api.preview_request(*request.ids))


@requests.command()
def approve(
    request: OneRequest,
    preview: Annotated[str | None, Option(help="The id of the preview that you read.")] = None,
) -> None:
    """Approve a request. The last approval carries it out, and an erasure cannot be undone."""
    request.follow(request.api.approve_request(*request.ids, preview=preview))


@requests.command()
def retry(request: OneRequest) -> None:
    """Search again, make a new export, and take an incomplete erasure up again."""
    request.follow(request.api.retry_request(*request.ids))


@requests.command()
def mentions(request: OneRequest) -> None:
    """List other people's records that mention the subject."""
    found = list(request.api.every(request.api.mentions, *request.ids, limit=1000))
    request.session.tabulate(found, ["id", "store", "subject", "state", "proposed", "text"])
    if not request.session.as_json and any(each["state"] == "pending" for each in found):
        which = f"{request.request_id} MENTION... --tenant {shlex.quote(request.tenant)}"
        output.note(
            f"Next: memwarden requests decide {which} --action redact, delete, keep or attest"
        )


@requests.command()
def decide(
    request: OneRequest,
    mention_ids: Annotated[list[str], Argument(metavar="MENTION...")],
    action: Annotated[Literal["redact", "delete", "keep", "attest"], Option()],
    reason: Annotated[str | None, Option(help="Needed to keep. It goes into the letter.")] = None,
    also: Annotated[list[str] | None, Option(help="Another phrase to redact. Repeatable.")] = None,
) -> None:
    """Redact mentions, delete their records, keep them, or attest a change made by hand."""
    decided = request.api.decide_mentions(
        *request.ids, mention_ids, action=action, reason=reason, also=also
    )["items"]
    request.session.tabulate(decided, ["id", "state", "detail"])
    raise typer.Exit(Exit.FOUND if any(each["detail"] for each in decided) else Exit.CLEAN)


@requests.command()
def task(
    request: OneRequest,
    recipient: Annotated[str, Option(help="Who must be told.")],
    confirmed_by: Annotated[str | None, Option(help="Who said that it is done.")] = None,
) -> None:
    """Add an outside recipient, or record that one has confirmed."""
    noted = request.api.note_task(*request.ids, recipient, confirmed_by=confirmed_by)
    request.show(noted)


@requests.command()
def export(request: OneRequest, out: Folder) -> None:
    """Write the copy of the subject's data, as JSON and as a page."""
    request_documents.prepare(out)
    saved = request_documents.save_export(request.api, *request.ids, out)
    request.session.report(
        {"files": saved}, f"Wrote {' and '.join(saved)}. Delete them once they are sent."
    )


@requests.command()
def refuse(
    request: OneRequest,
    ground: Annotated[str, Option(help="Such as identity_unproven, excessive or legal_claims.")],
    reason: Annotated[str, Option(help="For the letter.")],
    out: EvidenceFolder = None,
) -> None:
    """End a request without carrying it out."""
    request_documents.prepare(out)
    request.api.refuse_request(*request.ids, ground=ground, reason=reason)
    request.conclude(out)


@requests.command()
def close(
    request: OneRequest,
    partial: Annotated[bool, Option("--partial", help="Despite what is outstanding.")] = False,
    out: EvidenceFolder = None,
) -> None:
    """End a request that was carried out."""
    request_documents.prepare(out)
    request.api.close_request(*request.ids, partial=partial)
    request.conclude(out)


@requests.command()
def settings(
    session: Session,
    tenant: Tenant,
    two_person: Annotated[bool | None, Option(help="Destruction needs two approvers.")] = None,
    approver: Annotated[
        list[str] | None, Option(help="A token's or an identity's name. Give all.")
    ] = None,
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
        "approvers": approver,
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
