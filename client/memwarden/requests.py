"""Privacy requests."""

from collections.abc import Sequence
from typing import Any, Unpack

from memwarden.answers import (
    Copy,
    Decisions,
    Desk,
    Empty,
    File,
    Intake,
    Mention,
    Page,
    Progress,
    Request,
    Restriction,
    Standing,
    Taken,
)
from memwarden.base import Base, Json, Paging, Reply, given, operation, path


class RequestOperations(Base):
    @operation
    def open_request(
        self,
        tenant: str,
        subject: str,
        *,
        type: str,  # noqa: A002
        regime: str,
        received: str | None = None,
        reference: str | None = None,
        channel: str | None = None,
        aliases: Sequence[Json] | None = None,
        identity: Json | None = None,
    ) -> Reply[Taken]:
        body = given(subject=subject, type=type, regime=regime, received=received)
        body |= given(reference=reference, channel=channel, aliases=aliases, identity=identity)
        return self._send("POST", path(tenant, "requests"), body)

    @operation
    def open_requests(
        self, tenant: str, items: Sequence[Json], *, dry_run: bool = False
    ) -> Reply[Intake]:
        body = {"items": items, "dry_run": dry_run}
        return self._send("POST", path(tenant, "requests", "batch"), body)

    @operation
    def look_up_subject(self, tenant: str, subject: str) -> Reply[Standing]:
        """The subject's fence, restriction and holds, and governed memories counted by bank."""
        return self._send("POST", path(tenant, "subjects", "lookup"), {"subject": subject})

    @operation
    def requests(
        self,
        tenant: str,
        *,
        subject: str | None = None,
        state: str | None = None,
        overdue: bool = False,
        **page: Unpack[Paging],
    ) -> Reply[Page[Request]]:
        if subject is None:
            return self._list(path(tenant, "requests"), page, state=state, overdue=overdue)
        body = given(subject=subject, state=state, overdue=overdue, **page)
        return self._send("POST", path(tenant, "requests", "search"), body)

    @operation
    def request(self, tenant: str, request_id: str) -> Reply[Progress]:
        return self._send("GET", path(tenant, "requests", request_id))

    @operation
    def acknowledge_request(
        self, tenant: str, request_id: str, *, told: str | None = None
    ) -> Reply[Progress]:
        return self._step(tenant, request_id, "acknowledgement", told=told)

    @operation
    def check_identity(
        self,
        tenant: str,
        request_id: str,
        *,
        method: str,
        note: str | None = None,
        id_received: str | None = None,
    ) -> Reply[Progress]:
        check = given(method=method, note=note, id_received=id_received)
        return self._step(tenant, request_id, "identity", **check)

    @operation
    def set_aliases(self, tenant: str, request_id: str, aliases: Sequence[Json]) -> Reply[Progress]:
        route = path(tenant, "requests", request_id, "aliases")
        return self._send("PUT", route, {"aliases": aliases})

    @operation
    def set_exclusions(
        self,
        tenant: str,
        request_id: str,
        *,
        excluded: Sequence[str] = (),
        excluded_places: Sequence[Json] = (),
    ) -> Reply[Progress]:
        """Replace the owners and places that are not the subject. A place is `{store, place}`."""
        body = {"excluded": excluded, "excluded_places": excluded_places}
        return self._send("PUT", path(tenant, "requests", request_id, "exclusions"), body)

    @operation
    def extend_request(
        self, tenant: str, request_id: str, *, reason: str, told: str | None = None
    ) -> Reply[Progress]:
        return self._step(tenant, request_id, "extension", reason=reason, told=told)

    @operation
    def restrict(self, tenant: str, request_id: str) -> Reply[Progress]:
        return self._step(tenant, request_id, "restriction")

    @operation
    def restrictions(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Restriction]]:
        return self._list(path(tenant, "restrictions"), page)

    @operation
    def lift_restriction(self, tenant: str, request_id: str, *, told: str) -> Reply[Empty]:
        route = path(tenant, "restrictions", request_id, "lifting")
        return self._send("POST", route, {"told": told})

    @operation
    def preview_request(self, tenant: str, request_id: str) -> Reply[Progress]:
        return self._step(tenant, request_id, "previews")

    @operation
    def approve_request(
        self, tenant: str, request_id: str, *, preview: str | None = None
    ) -> Reply[Progress]:
        return self._step(tenant, request_id, "approvals", preview=preview)

    @operation
    def retry_request(self, tenant: str, request_id: str) -> Reply[Progress]:
        return self._step(tenant, request_id, "retries")

    @operation
    def note_task(
        self, tenant: str, request_id: str, recipient: str, *, confirmed_by: str | None = None
    ) -> Reply[Progress]:
        route = path(tenant, "requests", request_id, "tasks", recipient)
        return self._send("PUT", route, given(confirmed_by=confirmed_by))

    @operation
    def mentions(
        self, tenant: str, request_id: str, *, state: str | None = None, **page: Unpack[Paging]
    ) -> Reply[Page[Mention]]:
        route = path(tenant, "requests", request_id, "mentions")
        return self._list(route, page, state=state)

    @operation
    def decide_mentions(
        self,
        tenant: str,
        request_id: str,
        mentions: Sequence[str],
        *,
        action: str,
        reason: str | None = None,
        also: Sequence[str] | None = None,
    ) -> Reply[Decisions]:
        decision = given(mentions=mentions, action=action, reason=reason, also=also)
        return self._step(tenant, request_id, "mention-decisions", **decision)

    @operation
    def access_export(
        self,
        tenant: str,
        request_id: str,
        *,
        format: str = "json",  # noqa: A002
    ) -> Reply[Copy | File]:
        """The export itself, or with `format="html"` a file."""
        route = path(tenant, "requests", request_id, "export")
        return self._send("GET", route, query={"format": format})

    @operation
    def refuse_request(
        self, tenant: str, request_id: str, *, ground: str, reason: str
    ) -> Reply[Progress]:
        return self._step(tenant, request_id, "refusal", ground=ground, reason=reason)

    @operation
    def close_request(
        self, tenant: str, request_id: str, *, partial: bool = False
    ) -> Reply[Progress]:
        return self._step(tenant, request_id, "closing", partial=partial)

    @operation
    def request_letter(self, tenant: str, request_id: str) -> Reply[File]:
        return self._send("GET", path(tenant, "requests", request_id, "letter"))

    @operation
    def request_certificate(self, tenant: str, request_id: str) -> Reply[File]:
        return self._send("GET", path(tenant, "requests", request_id, "certificate"))

    @operation
    def request_bundle(self, tenant: str, request_id: str) -> Reply[File]:
        return self._send("GET", path(tenant, "requests", request_id, "bundle"))

    @operation
    def request_settings(self, tenant: str) -> Reply[Desk]:
        return self._send("GET", path(tenant, "request-settings"))

    @operation
    def set_request_settings(self, tenant: str, settings: Json) -> Reply[Desk]:
        return self._send("PUT", path(tenant, "request-settings"), settings)

    def _step(self, tenant: str, request_id: str, step: str, **body: object) -> Reply[Any]:
        return self._send("POST", path(tenant, "requests", request_id, step), given(**body))
