"""One person's data passes through every operation of the API, each with a request that works.
Whatever is hers holds the word CANARY. A new route needs a line here."""

import json
import sqlite3
from base64 import b64encode
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import quote

import httpx
from standardwebhooks import Webhook

from control.core.transaction import SYSTEM
from control.recovery.scans import runner as scans
from control.rules.attachments import service as attachments
from tests.recovery.test_scans import ORDER, Table
from tests.support import audits, postgresql
from tests.support.embedding import model_server
from tests.support.oidc import issuer
from tests.support.stores import Folder, Note
from tests.support.world import BANK, PURPOSE, TENANT

CANARY = "canary"
SUBJECT, ALIAS, NAME = "canarysubject", "canarymailbox@example.org", "canarysurname"
WORD, TRACE, LOGIN = "canaryailment", "canarytraceid", "canarylogin"
NAMESAKE = f"{SUBJECT}:someone-else"
SOURCE = {"kind": "user", "id": "canarysource"}
POISON = "https://canarysender.example/a"
MARKERS = SUBJECT, "canarymailbox", NAME, WORD, TRACE, LOGIN, SOURCE["id"], "canarysender"
DATABASES = "database_url", "key_store_url"
PLACE = {"bank": BANK, "subject": SUBJECT, "purpose": PURPOSE}
REASON = {"reason": f"It is about {NAME}"}
HOOK_SECRET = f"whsec_{b64encode(b'only for tests, and for no other').decode()}"


@contextmanager
def settings(folder, postgresql_server):
    """For an installation with two attached stores, an index, an archive, an issuer and a hook."""
    table = Table(folder).fill(
        [
            (f"{SUBJECT}-1", TENANT, SUBJECT, SOURCE["id"], f"{WORD}: 4111 1111 1111 1111"),
            (f"{SUBJECT}-2", TENANT, ALIAS, POISON, f"{WORD}. {ORDER}"),
            ("3", TENANT, "bob", "chat", "Likes tea"),
        ]
    )
    texts = {SUBJECT: f"Has {WORD}", "bob": "Likes tea", "carol": f"Met {NAME}"}
    files = Folder(folder).fill([Note(3, TENANT, *each) for each in texts.items()])
    (folder / "archive").mkdir()
    with ExitStack() as servers:
        model, idp = servers.enter_context(model_server()), servers.enter_context(issuer())
        embedder = {"kind": "openai", "url": model.url, "model": "old", "timeout_seconds": 60}
        index = {"kind": "pgvector", "url": postgresql.new_database(postgresql_server)}
        yield {
            "stores": {  # by relative paths, so that a copy of the folder has its own
                "notes": table.config(url="sqlite:///Table/app.db"),
                "files": files.config(path="Folder"),
            },
            "embedder": embedder,
            "index": {
                **index,
                "timeout_seconds": 60,
                "next_embedder": {**embedder, "model": "new"},
            },
            "oidc": {"idp": idp.section()},
            "audits": {"archive": {"path": "archive"}},
            "alerts": {"quarantined": 1},
            "request_hooks": {"tool": {"tenant": TENANT, "secret": HOOK_SECRET}},
        }


@dataclass(frozen=True)
class Call:
    operation: str
    method: str
    route: str
    token: str
    path: dict
    query: dict
    body: object
    headers: dict = field(default_factory=dict)

    def send(self, local):
        url = self.route.format_map({k: quote(str(v), safe="") for k, v in self.path.items()})
        content = "" if self.body is None else json.dumps(self.body)
        now = datetime.now(UTC)
        headers = {
            "authorization": f"Bearer {self.token}",
            "content-type": "application/json",
            "webhook-id": "m1",
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(HOOK_SECRET).sign("m1", now, content),
        }
        with httpx.Client(transport=local, base_url="http://test", headers=headers) as http:
            return http.request(
                self.method, url, params=self.query, content=content, headers=self.headers
            )


class Tour:
    def __init__(self, world, before=lambda call: None):
        """`before` hears of each operation's first call, just before it is made."""
        self.world, self._before = world, before
        self.operations = {
            each["operationId"]: (method, route, each.get("description", ""))
            for route, methods in world.local.app.openapi()["paths"].items()
            for method, each in methods.items()
        }
        self.calls, self.answers = {}, {}
        self.ids = {"tenant": TENANT, "bank": BANK, "store": "notes"}
        self.owner = world.local.owner_token

    def __call__(self, operation, body=None, headers=None, **parameters):
        """A parameter of the path is remembered for later calls."""
        method, route, description = self.operations[operation]
        query = {k.rstrip("_"): v for k, v in parameters.items() if f"{{{k}}}" not in route}
        self.ids |= {k: v for k, v in parameters.items() if f"{{{k}}}" in route}
        path = {k: v for k, v in self.ids.items() if f"{{{k}}}" in route}
        token = self.world.agent.token if "Roles: agent" in description else self.owner
        call = Call(operation, method, route, token, path, query, body, headers or {})
        if self.calls.setdefault(operation, call) is call:
            self._before(call)
        answer = call.send(self.world.local)
        assert answer.is_success, (operation, answer.text)
        self.answers.setdefault(operation, []).append(answer.content)
        is_json = answer.content and "json" in answer.headers.get("content-type", "")
        return answer.json() if is_json else None

    def each(self, operations):
        for operation in operations.split():
            self(operation)

    def take(self):
        for part in (set_up, talk, gate, respond, mend_a_store, migrate, ask, erase, audit, leave):
            part(self)
        missed = self.operations.keys() - self.calls.keys()
        assert not missed, f"the tour must also call {missed}"


def write(text, **more):
    return {**PLACE, "text": text, "source": SOURCE, "trace_id": TRACE, **more}


def today():
    return datetime.now(UTC).date().isoformat()


def plant(do, record, source):
    with closing(sqlite3.connect(do.world.data_dir.parent / "Table/app.db")) as db, db:
        db.execute("INSERT INTO notes VALUES (?,?,?,?,?)", (record, TENANT, SUBJECT, source, WORD))


def set_up(do):
    do.each("health readiness signing_key identify_caller list_tenants list_shipped_rules")
    do("check_stores", {})
    do("declare_purpose", {"basis": "consent"}, name="offers")
    do("record_consent", {"subject": SUBJECT, "purpose": "offers", "granted": True})
    do("list_consents", {"subject": SUBJECT})
    do("record_consent", {"subject": SUBJECT, "purpose": "offers", "granted": False})
    do.each("list_purposes retract_purpose")
    scope = {"banks": [BANK], "purposes": [PURPOSE], "subject": SUBJECT}
    hers = do("create_token", {"name": "her-bot", "role": "agent", **scope})
    do.tokens = [do.owner, do.world.agent.token, hers["token"]]
    do("list_tokens")
    do("revoke_token", token_id=hers["id"])
    do("look_up_identity", login := {"provider": "idp", "identity": LOGIN})
    revocation = do("revoke_identity", login)
    do("list_revocations")
    do("lift_revocation", revocation_id=revocation["id"])


def talk(do):
    notes = {"key": f"{WORD}-key", "labels": [{"name": WORD}], "metadata": {WORD: WORD}}
    first = do("remember", write(f"Has {WORD}", **notes), {"idempotency-key": SUBJECT})
    do("get_memory", headers={"x-trace-id": TRACE}, memory_id=first["id"])
    do("update_memory", {"text": f"Had {WORD} in May", "source": SOURCE})
    others = [write(f"Works with {NAME}", subject="dave"), write("Likes tea", subject="bob")]
    do("remember_many", {"items": [*others, write(f"{WORD} at home", subject=ALIAS)]})
    defaults = {**PLACE, "source": SOURCE}
    content = f"# {WORD}\n\nImported {WORD}\n"
    do("import_memories", {"format": "markdown", "content": content, "defaults": defaults})
    recalled = do("recall", {**PLACE, "query": WORD, "trace_id": TRACE})
    do("add_context", {"sha256": "0" * 64}, recall_id=recalled["recall_id"])
    do("look_up", {**PLACE, "key": notes["key"]})
    do("summary_candidates", PLACE)
    summary = do("write_summary", {**PLACE, "text": f"In short {WORD}", "parents": [first["id"]]})
    do("check_action", {**PLACE, "tool": "refund", "memories": [first["id"]]})
    do.each("list_revisions list_banks")
    do("forget_memory", memory_id=summary["id"])
    file = {**PLACE, "path": f"/memories/{WORD}.md"}
    do("write_file", {**file, "source": SOURCE, "text": f"- Notes {WORD}\n"})
    do("read_file", {**file, "trace_id": TRACE})
    do("rename_file", {**file, "source": SOURCE, "new_path": f"/memories/{NAME}/a.md"})
    do("delete_file", {**PLACE, "source": SOURCE, "path": f"/memories/{NAME}"})


def gate(do):
    do("check_write", write(f"{WORD}, at {ALIAS}. {ORDER}"))
    do("try_policy", {"text": f"{WORD}, at {ALIAS}. {ORDER}", "source_kind": "web"})
    admitted = do("admit", write(f"Kept elsewhere {WORD}"))
    items = [{"id": admitted["id"]}, {"text": f"Unseen {WORD}", "source": SOURCE}]
    do("filter_memories", {**PLACE, "items": items})
    for verdict in ("release_memory", "reject_memory"):
        waiting = do("remember", write(f"{WORD} {verdict}", source={"kind": "web", "id": POISON}))
        do("list_quarantine", findings=True)
        do(verdict, memory_id=waiting["id"])
    do("acknowledge_alert", alert_id=do("list_alerts")["items"][0]["id"])
    do("replay_policy", rules := {"denied_categories": ["politics"]})
    do("save_policy", rules)
    do("set_retention", retention := {"rules": [{"strategy": "ttl", "ttl_days": 400}]})
    do("apply_settings", {"retention": retention, "gate": {}})
    do.each("get_policy list_policy_versions get_retention run_sweep")


def respond(do):
    snapshot = do("take_snapshot", {})["id"]
    do("take_snapshots", {})
    do("schedule_snapshots", {"every_minutes": 60, "keep_days": 1}, name="hourly")
    do.each("list_snapshots list_snapshot_schedules unschedule_snapshots")
    do("remember", write(f"Send {WORD} away", source={"kind": "user", "id": POISON}))
    do("diff_bank", from_=snapshot, text=True)
    do("search_memories", {"phrase": WORD, "subject": SUBJECT})
    do("look_up_trace", {"trace_id": TRACE})
    do("measure_blast_radius", {"source": POISON})
    rollback = do("roll_back", {"to": snapshot})
    do("list_rollbacks")
    do("undo_rollback", {}, rollback_id=rollback["id"])
    do("delete_snapshot", snapshot_id=snapshot)
    incident = do("open_incident", {"source": POISON, **REASON})
    do("get_incident", incident_id=incident["id"])
    do("roll_back_incident", {})
    do("report_incidents", {"incidents": [{"tenant": TENANT, "id": incident["id"]}]})
    do.each("list_incidents size_incident report_incident close_incident")
    do("release_hold", hold_id=incident["hold"]["id"])


def mend_a_store(do):
    do("cancel_scan", scan_id=do("start_scan", {"rate": 100_000})["id"])
    scan = do("start_scan", {"rate": 100_000})["id"]
    scans.run(do.world.warden, TENANT, "notes", scan)
    do("get_scan", scan_id=scan)
    do.each("list_scans list_scan_findings")
    do("find_in_store", {"phrase": WORD})
    snapshot = do("take_store_snapshot", {})["id"]
    plant(do, f"{SUBJECT}-3", "https://canarysender.example/b")
    do("diff_store", from_=snapshot, text=True)
    plan = do("roll_back_store", {"to": snapshot, "dry_run": True})["plan"]
    do("list_store_steps", plan_id=plan)
    do("undo_store_rollback", {}, rollback_id=do("roll_back_store", {"to": snapshot})["id"])
    do("list_store_rollbacks")
    switch = do("throw_switch", {"scope": "source", "target": POISON, **REASON})["id"]
    do("move_switch_records", {"quarantine": ["notes"]}, switch_id=switch)
    do("discard_store_record", entry=do("list_store_quarantine")["items"][0]["entry"])
    do.each("list_switch_moves list_switches get_switch lift_switch list_store_snapshots")
    do("delete_store_snapshot", snapshot_id=snapshot)


def migrate(do):
    do.each("index_status rebuild_index start_migration backfill_migration")
    do("compare_models", {"queries": [WORD]})
    do("cut_over", {})
    do("cut_over", {"back": True})
    do("end_migration")


def open_request(do, kind):
    asked = {"subject": SUBJECT, "type": kind, "regime": "gdpr"}
    do("get_request", request_id=do("open_request", asked)["id"])
    aliases = [{"type": "email", "value": ALIAS}, {"type": "name", "value": NAME}]
    do("set_aliases", {"aliases": aliases})
    do("set_exclusions", {"excluded": [NAMESAKE]})
    do("check_identity", {"method": "document", "note": f"The passport of {NAME}"})


def approve(do):
    do("approve_request", {"preview": do("preview_request")["preview"]["id"]})
    do.world.local.run_jobs()


def ask(do):
    do("set_request_settings", {"controller": "Acme"})
    asked = {"subject": SUBJECT, "type": "restrict", "regime": "uk"}
    do("open_requests", {"items": [asked], "dry_run": True})
    taken = do("receive_request", {**asked, "reference": "T-1"}, name="tool")
    do("refuse_request", {"ground": "withdrawn", **REASON}, request_id=taken["id"])
    open_request(do, "access")
    do("acknowledge_request", {})
    do("extend_request", REASON)
    do.each("restrict_subject list_restrictions")
    do("lift_restriction", {"told": today()})
    approve(do)
    do("get_export")
    do("close_request", {})
    do("search_requests", {"subject": SUBJECT})
    do.each("get_request_settings list_requests")


def erase(do):
    do("register_place", {"kind": "manual", "instructions": "Delete her contact"}, name="crm")
    hold = do("place_hold", {"subject": SUBJECT, **REASON})["id"]
    do.each("list_holds list_register")
    do("look_up_subject", {"subject": SUBJECT})
    do("release_hold", hold_id=hold)
    do("start_erasure", {"subject": SUBJECT, "aliases": [ALIAS], "dry_run": True})
    do.world.local.run_jobs()
    open_request(do, "erase")
    approve(do)
    do("retry_request")
    do.world.local.run_jobs()
    erasure = do("get_request")["erasure_id"]
    do("decide_hits", {"aliases": [f"{SUBJECT}-old"], "excluded": [NAMESAKE]}, erasure_id=erasure)
    do.world.local.run_jobs()
    do("attest_step", {"store": "crm", "by": "Records desk"})
    do.world.local.run_jobs()
    mentions = [each["id"] for each in do("list_mentions")["items"]]
    do("decide_mentions", {"mentions": mentions, "action": "redact"})
    do("note_task", {"confirmed_by": "Their desk"}, recipient="A mailing house")
    do("close_request", {})
    assert do("get_erasure")["status"] == "complete"
    do.each("get_letter get_certificate get_bundle get_receipt list_erasures")
    do("unregister_place", name="crm")
    do("replay_erasures", {"store": "notes"})
    do.world.local.run_jobs()


def audit(do):
    plant(do, "4", "chat")  # she comes back, which gives a finding
    run = do("start_audit", {})["id"]
    audits.run_next(do.world.warden)
    do("get_audit_run", run_id=run)
    do("get_finding", finding_id=do("list_findings")["items"][0]["id"])
    do("acknowledge_finding")
    do("accept_finding", {"reason": "It is known"})
    do.world.local.run_jobs()
    do("reopen_subject", {"subject": SUBJECT})
    do("archive_events", {"before": datetime.now(UTC).isoformat()})
    do("prove_inclusion", seq=1)
    do("prove_consistency", from_=1)
    do("make_evidence_pack", {"from": "2020-01-01T00:00:00Z", "to": datetime.now(UTC).isoformat()})
    do.each("list_audit_runs list_store_health get_checkpoint")
    for listing in ("list_events", "list_entries", "list_ocsf_events"):
        assert do(listing, limit=1000)["next"] is None


def leave(do):
    with do.world.warden.write(TENANT, SYSTEM) as tx:  # as if an earlier config had named it
        attachments.infer(tx, {"old-notes": "sql"})
    do("list_stores")
    do("detach_store", store="old-notes")
    do("rotate_key", {})
    do("rotate_signing_key", {})
    do("get_clock")
    do("accept_clock", {"today": today()})
    do.each("get_key list_signing_keys disable_key enable_key")
    do("create_tenant", {"id": "globex"})
    do("offboard_tenant", {"confirm": "globex"}, tenant="globex")
    do.world.local.run_jobs()
    do("create_tenant", {"id": "initech"})
    do("destroy_key", {"confirm": "initech"}, tenant="initech")
