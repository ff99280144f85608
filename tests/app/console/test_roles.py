"""A role that forges any form, past its confirmation, can do only what the API lets it."""

import pytest

from control.app.console.app import PAGES
from control.app.console.session import Seals
from tests.access.test_access import ALLOWED
from tests.app.console.scene import PERSON
from tests.app.console.visitor import HOME, Form, Visitor
from tests.support.world import TENANT

ONE, INCIDENT = "/requests/{request_id}", "/incidents/{incident_id}"
# What each page does, as the API names it.
SHOWS = {
    "": "get_key",
    "/findings": "list_findings",
    "/requests": "list_requests",
    ONE: "get_request",
    ONE + "/documents/{document}": "get_letter",
    f"{ONE}/mentions": "list_mentions",
    "/erasures/{erasure_id}": "get_erasure",
    "/memories/{memory_id}": "list_revisions",
    "/incidents": "list_incidents",
    INCIDENT: "get_incident",
    "/switches": "list_switches",
    "/quarantine": "list_quarantine",
    "/policy": "get_policy",
    "/keys": "get_key",
    "/tokens": "list_tokens",
    "/purposes": "list_purposes",
    "/log": "list_events",
}
DOES = {
    "/alerts/{alert_id}/acknowledge": "acknowledge_alert",
    "/findings/{finding_id}/acknowledge": "acknowledge_finding",
    "/audits": "start_audit",
    "/log/verify": "start_audit",
    "/requests/import": "open_requests",
    "/requests/new": "open_request",
    f"{ONE}/export": "get_export",
    f"{ONE}/identity": "check_identity",
    f"{ONE}/acknowledgement": "acknowledge_request",
    f"{ONE}/extension": "extend_request",
    f"{ONE}/restriction": "restrict_subject",
    f"{ONE}/lifting": "lift_restriction",
    f"{ONE}/preview": "preview_request",
    f"{ONE}/retry": "retry_request",
    f"{ONE}/aliases": "set_aliases",
    f"{ONE}/ids": "set_aliases",
    f"{ONE}/exclusions": "set_exclusions",
    f"{ONE}/decisions": "decide_hits",
    f"{ONE}/approval": "approve_request",
    f"{ONE}/tasks": "note_task",
    f"{ONE}/attestation": "attest_step",
    f"{ONE}/refusal": "refuse_request",
    f"{ONE}/closing": "close_request",
    f"{ONE}/mentions": "decide_mentions",
    "/people": "look_up_subject",
    "/people/consents": "record_consent",
    "/people/holds": "look_up_subject",  # a responder places holds by the API alone
    "/people/holds/{hold_id}/release": "release_hold",
    "/people/count": "start_erasure",
    "/erasures/{erasure_id}/dry-run": "start_erasure",
    "/erasures/{erasure_id}/decisions": "decide_hits",
    "/erasures/{erasure_id}/retry": "decide_hits",
    "/erasures/{erasure_id}/attestation": "attest_step",
    "/search": "search_memories",
    "/incidents/new": "open_incident",
    f"{INCIDENT}/close": "close_incident",
    f"{INCIDENT}/report": "report_incident",
    f"{INCIDENT}/rollback": "roll_back_incident",
    INCIDENT + "/rollbacks/{rollback_id}/undo": "undo_rollback",
    "/switches": "throw_switch",
    "/switches/{switch_id}/lift": "lift_switch",
    "/quarantine": "release_memory",
    "/policy": "try_policy",
    "/keys/{step}": "rotate_key",
    "/tokens": "create_token",
    "/tokens/{token_id}/revoke": "revoke_token",
    "/purposes": "declare_purpose",
    "/purposes/retract": "retract_purpose",
}
EMPTY_FORMS = {"/requests/import", "/requests/new", "/people", "/search", "/incidents/new"}
WITHOUT_DATA = {("GET", path) for path in (*EMPTY_FORMS, "/keys/public.pem")}
WITHOUT_DATA.add(("POST", "/incidents/from-search"))
NEEDS = {("GET", path): name for path, name in SHOWS.items()}
NEEDS |= {("POST", path): name for path, name in DOES.items()}
CONFIRMED = {"rows": [[1, {}]], "mentions": ["x"], "decision": "release", "id": "x", "name": "x"}
TYPED = {"subject": PERSON, "alias": "id:1", "recipient": "x", "erasure": "x", "phrase": "x"}


class Ids(dict):
    def __missing__(self, name):
        return "x"


def may(role, operation):
    return any(role in who.split() and operation in it.split() for who, it in ALLOWED.items())


def attempt(scene, visitor, csrf, method, pattern, home=HOME):
    ids = Ids(request_id=scene.verified, incident_id=scene.incident, memory_id=scene.memory)
    ids["erasure_id"] = scene.erasure
    path = home + pattern.format_map(Ids(ids, hold_id=scene.hold, document="letter", step="rotate"))
    if method == "GET":
        return visitor.open(path)
    carried = Seals(scene.world.warden.signing_key).seal(
        {"confirmed": CONFIRMED}, "form", csrf, path
    )
    return visitor.send(Form(path, "post", {**TYPED, "csrf": csrf, "carried": carried}))


def test_every_page_is_accounted_for():
    under = "/console/t/{tenant}"
    declared = {(p.method, p.path.removeprefix(under)) for p in PAGES if p.path.startswith(under)}
    assert declared == NEEDS.keys() | WITHOUT_DATA
    assert not [page for page in PAGES if page.public and "/sign-" not in page.path]


@pytest.mark.parametrize("role", ["privacy", "responder", "auditor"])
def test_a_role_does_in_the_console_only_what_it_may_by_api(scene, role):
    visitor = Visitor(scene.world.local, scene.tokens[role])
    csrf, earlier = visitor.page.form("Sign out").values["csrf"], len(scene.world.events())
    for (method, pattern), operation in NEEDS.items():
        if not may(role, operation):
            page = attempt(scene, visitor, csrf, method, pattern)
            assert (page.status, "This needs the role" in page.text) == (403, True), pattern
    assert visitor.send(Form("/console/tenants", "post", {"csrf": csrf, "id": "new"})).status == 403
    recorded = {each["action"] for each in scene.world.events()[earlier:]}
    assert recorded == {"access.denied"}


def test_another_tenants_pages_answer_as_those_of_none(scene):
    scene.world.add_tenant("globex")
    token = scene.world.admin.create_token("globex", name="admin", role="admin")["token"]
    visitor = Visitor(scene.world.local, token)
    csrf = visitor.page.form("Sign out").values["csrf"]
    nowhere = visitor.open("/console/t/nobody").text
    for method, pattern in NEEDS:
        page = attempt(scene, visitor, csrf, method, pattern)
        assert (page.status, page.text) == (404, nowhere)
    for pattern in (ONE, INCIDENT, "/memories/{memory_id}"):
        assert attempt(scene, visitor, csrf, "GET", pattern, "/console/t/globex").status == 404


def test_a_stranger_is_only_asked_to_sign_in(scene):
    visitor = Visitor(scene.world.local)
    for method, pattern in NEEDS.keys() | WITHOUT_DATA:
        assert attempt(scene, visitor, "x", method, pattern).url.path == "/console/sign-in"


def test_a_name_cannot_lead_a_form_to_another_route(scene):
    visitor = Visitor(scene.world.local, scene.tokens["admin"])
    csrf, path = visitor.page.form("Sign out").values["csrf"], f"{HOME}/purposes/retract"
    victim = scene.world.agent.id
    for name in (f"../tokens/{victim}", f"..%2Ftokens%2F{victim}", ".."):
        sealed = Seals(scene.world.warden.signing_key).seal(
            {"confirmed": {"name": name}}, "form", csrf, path
        )
        page = visitor.send(Form(path, "post", {"csrf": csrf, "carried": sealed}))
        assert page.status in (404, 422)
    assert not any(each["revoked_at"] for each in scene.world.admin.tokens(TENANT)["items"])
