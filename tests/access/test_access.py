import re
from functools import partial

import pytest

from tests.support.world import (
    BANK,
    PLACE,
    PURPOSE,
    ROLES,
    TENANT,
    body,
    refused,
    tenant_path,
    write_config,
)

PUBLIC = {"health", "readiness", "signing_key"}
SIGNED = {"receive_request"}  # a token counts for nothing there
ALLOWED = {
    "agent": "read_file write_file rename_file delete_file "
    "remember remember_many import_memories update_memory forget_memory recall look_up "
    "get_memory summary_candidates write_summary check_write admit filter_memories check_action "
    "add_context",
    "": "list_signing_keys rotate_signing_key create_tenant list_tenants report_incidents "
    "check_stores accept_clock",
    "admin": "create_token revoke_token revoke_identity lift_revocation save_policy apply_settings "
    "offboard_tenant rotate_key disable_key enable_key destroy_key rebuild_index start_migration "
    "set_request_settings detach_store archive_events "
    "end_migration backfill_migration compare_models cut_over accept_finding",
    "privacy admin": "open_request open_requests search_requests acknowledge_request "
    "check_identity set_aliases extend_request restrict_subject lift_restriction preview_request "
    "approve_request retry_request note_task refuse_request close_request list_mentions "
    "set_exclusions decide_mentions get_export get_letter look_up_subject",
    "privacy auditor admin": "list_requests get_request get_request_settings list_restrictions "
    "get_certificate get_bundle",
    "admin auditor": "list_tokens list_revocations",
    "admin privacy": "declare_purpose record_consent start_erasure decide_hits reopen_subject "
    "attest_step replay_erasures release_hold register_place unregister_place "
    "retract_purpose list_consents set_retention run_sweep",
    "admin privacy auditor": "make_evidence_pack "
    "list_erasures get_erasure get_receipt list_register start_audit",
    "admin privacy responder": "place_hold list_holds list_incidents get_incident report_incident "
    "start_scan cancel_scan acknowledge_finding",
    "admin responder": "throw_switch list_switches lift_switch take_snapshot roll_back "
    "take_snapshots delete_snapshot schedule_snapshots unschedule_snapshots undo_rollback "
    "search_memories look_up_trace measure_blast_radius open_incident size_incident "
    "roll_back_incident close_incident "
    "find_in_store "
    "take_store_snapshot delete_store_snapshot roll_back_store list_store_steps "
    "undo_store_rollback list_store_quarantine discard_store_record move_switch_records "
    "list_switch_moves get_switch "
    "list_revisions acknowledge_alert replay_policy list_quarantine release_memory reject_memory",
    "admin responder auditor": "list_snapshots diff_bank list_alerts look_up_identity get_policy "
    "list_snapshot_schedules list_rollbacks "
    "list_store_snapshots diff_store list_store_rollbacks "
    "list_policy_versions list_shipped_rules try_policy",
    "admin privacy responder auditor": "list_purposes list_banks list_events get_checkpoint "
    "list_scans get_scan list_scan_findings "
    "list_audit_runs get_audit_run list_findings get_finding "
    "list_entries list_ocsf_events identify_caller list_store_health list_stores "
    "prove_inclusion prove_consistency get_retention get_key index_status get_clock",
}


def operations(world, tenant=TENANT):
    for path, methods in world.local.app.openapi()["paths"].items():
        url = re.sub(r"\{\w+}", "x", path.replace("{tenant}", tenant))
        for method, operation in methods.items():
            yield operation["operationId"], method, url


def test_nothing_but_health_and_the_public_key_is_served_without_a_token(embedded):
    pages = [("page", "get", url) for url in ("/docs", "/openapi.json", "/docs/assets/x", "/nope")]
    for token in (None, "mw_unknown"):
        for name, method, url in [*operations(embedded), *pages]:
            answer = embedded.http(token).request(method, url, content=b"{not json")
            assert answer.status_code == (200 if name in PUBLIC else 401), url


@pytest.mark.parametrize("role", ROLES)
def test_a_role_reaches_only_its_own_routes(embedded, role):
    token = embedded.agent.token
    if role != "agent":
        token = embedded.admin.create_token(TENANT, name=role, role=role)["token"]
    reached = {
        name
        for name, method, url in operations(embedded)
        if embedded.http(token).request(method, url, json={}).status_code != 403
    }
    expected = (names.split() for roles, names in ALLOWED.items() if role in roles.split())
    assert reached == PUBLIC.union(SIGNED, *expected)


def test_another_tenant_answers_exactly_as_one_that_does_not_exist(embedded):
    embedded.add_tenant("acme-corp")
    http = embedded.http(embedded.admin.create_token(TENANT, name="a", role="admin")["token"])
    pairs = zip(operations(embedded, "acme-corp"), operations(embedded, "nobody"), strict=True)
    for (_, method, other), (_, _, missing) in pairs:
        if other != missing:
            answer = http.request(method, other, json={})
            assert answer.status_code == 404
            assert answer.content == http.request(method, missing, json={}).content


def test_another_tenants_ids_answer_as_ids_that_do_not_exist(world):
    memory, snapshot = world.write()["id"], world.snapshot()
    switch, erasure = world.kill("source", "x")["id"], world.erase("carol")["id"]
    waiting = world.write(kind="web")["id"]
    other, admin = world.add_tenant("acme-corp"), world.admin
    other.write("Likes coffee")
    assert other.texts("tea coffee") == {"Likes coffee"}
    for attempt in (
        lambda: admin.revisions("acme-corp", memory),
        lambda: admin.kill("acme-corp", scope="memory", target=memory, reason="r"),
        lambda: admin.lift("acme-corp", switch),
        lambda: admin.rollback("acme-corp", BANK, to=snapshot),
        lambda: admin.diff("acme-corp", BANK, since=snapshot),
        lambda: admin.erasure("acme-corp", erasure),
        lambda: admin.receipt("acme-corp", erasure),
        lambda: admin.release("acme-corp", waiting),
        lambda: admin.reject("acme-corp", waiting),
        lambda: other.client.memory(memory),
        lambda: other.client.forget(memory),
        lambda: other.client.update(memory, text="x", source={"kind": "user", "id": "x"}),
        lambda: admin.revoke_token("acme-corp", world.agent.id),
    ):
        with refused(404, "not_found"):
            attempt()
    for parent in (memory, "mem_none"):
        with refused(403, "parent_unavailable"):
            other.write(kind="agent", parents=[parent])


def test_no_request_widens_the_scope_of_its_token(world):
    world.admin.declare_purpose(TENANT, "marketing", basis="contract")
    bobs = world.write("Bob likes tea", subject="bob")
    elsewhere = world.write("Tea elsewhere", bank="sales")
    narrow = world.new_agent(banks=[BANK], subject="alice")
    for wider in (
        {"subject": "bob"},
        {"subject": "*"},
        {"bank": "sales"},
        {"purpose": "marketing"},
    ):
        with refused(403, "out_of_scope"):
            narrow.write(**wider)
        with refused(403, "out_of_scope"):
            narrow.recall("tea", **wider)
        for ask in (
            partial(narrow.client.check, **body()),
            partial(narrow.client.admit, **body()),
            partial(narrow.client.look_up, key="k", **PLACE),
            partial(narrow.client.summary_candidates, **PLACE),
            partial(narrow.client.filter, [], **PLACE),
            partial(narrow.client.check_action, tool="pay", memories=[bobs["id"]], **PLACE),
        ):
            with refused(403, "out_of_scope"):
                ask(**wider)
    with refused(403, "out_of_scope"):
        narrow.write(subject=None)
    for parent in (bobs, elsewhere):
        with refused(403, "parent_unavailable"):
            narrow.write(kind="agent", parents=[parent["id"]])
        for ask in (narrow.client.memory, narrow.client.forget):
            with refused(404, "not_found"):
                ask(parent["id"])
    smuggled = world.http(narrow.token).post("/v1/memories", json=body(tenant="acme-corp"))
    assert smuggled.status_code == 422
    own = narrow.write()
    assert narrow.write("Tea, in short", kind="agent", parents=[own["id"]])["state"] == "active"


def test_a_revoked_token_is_refused_from_the_next_request(world):
    world.write()
    world.admin.revoke_token(TENANT, world.agent.id)
    with refused(401, "unauthenticated"):
        world.recall("tea")
    assert world.admin.tokens(TENANT)["items"][0]["revoked_at"].endswith("Z")


@pytest.mark.parametrize(
    "scope",
    [
        {"role": "agent", "banks": [BANK], "purposes": [PURPOSE]},
        {"role": "agent", "banks": [], "purposes": [PURPOSE], "subject": "*"},
        {"role": "agent", "banks": "support", "purposes": [PURPOSE], "subject": "*"},
        {"role": "responder", "banks": [BANK]},
        {"role": "owner"},
    ],
)
def test_a_token_whose_scope_could_not_be_enforced_is_not_issued(embedded, scope):
    with refused(422, "invalid_request"):
        embedded.admin.create_token(TENANT, name="x", **scope)


def test_a_tenant_is_created_once(world):
    with refused(409, "tenant_exists"):
        world.admin.create_tenant(TENANT)


def test_creating_a_tenant_that_a_store_names_says_why_it_exists(run, tmp_path):
    (tmp_path / "notes").mkdir()
    store = {"kind": "files", "path": "notes", "layout": "{subject}/", "tenants": [TENANT]}
    write_config(tmp_path, {"notes": store})
    status, _, errors = run(f"tenants create {TENANT}")
    assert status == 2
    assert "a store in the config names it" in errors


def test_a_browser_may_give_its_token_as_a_password_for_the_reference_alone(embedded):
    http, login = embedded.http(None), ("", embedded.local.owner_token)
    assert http.get("/docs").headers["www-authenticate"].startswith("Basic")
    page = http.get("/docs", auth=login).text
    assert "://" not in page
    for url in re.findall(r"""["'](/[\w./-]+)["']""", page):
        assert http.get(url, auth=login).status_code == 200
    assert http.get(f"{tenant_path()}/tokens", auth=login).status_code == 401


def test_the_openapi_document_describes_every_route_and_its_errors(embedded):
    document = embedded.http(embedded.agent.token).get("/openapi.json").json()
    # Two models of one name would be named by their modules, which are internal.
    assert not [name for name in document["components"]["schemas"] if "__" in name]
    references = set(re.findall(r"#/components/schemas/([\w-]+)", str(document)))
    assert references == set(document["components"]["schemas"])
    for methods in document["paths"].values():
        for operation in methods.values():
            assert operation["description"]
            if operation["operationId"] not in PUBLIC | SIGNED:
                assert "Roles: " in operation["description"]
                assert "application/problem+json" in operation["responses"]["4XX"]["content"]
            for status, response in operation["responses"].items():
                assert status == "204" or all(c["schema"] for c in response["content"].values())
