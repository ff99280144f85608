from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from control.memory.ledger import visibility
from control.memory.ledger.view import View
from control.memory.schemas.recall import ReadRequest
from tests.support.world import BANK, PLACE, PURPOSE, TENANT, refused


@pytest.mark.parametrize("scope", ["source", "writer", "memory", "bank"])
def test_a_switch_stops_writes_and_hides_descendants_until_it_is_lifted(world, scope):
    rogue = world.new_agent("rogue")
    poison = rogue.write("note poison", source="bad", key="k")
    derive = {"kind": "agent", "bank": "sales"}
    child = world.write("note child", parents=[poison["id"]], **derive)
    world.write("note grandchild", parents=[child["id"]], **derive)
    world.write("note good", bank="sales")
    target = {"source": "bad", "writer": "rogue", "memory": poison["id"], "bank": BANK}[scope]

    switch = world.kill(scope, target)
    assert switch["matches"] == 1
    assert world.texts("note", include_untrusted=True) == set()
    assert world.texts("note", bank="sales", include_untrusted=True) == {"note good"}
    for text in ("note poison", "note reworded"):
        with refused(403, "kill_switch"):
            rogue.write(text, source="bad", key="k")
    with refused(403, "parent_unavailable"):
        world.write("note laundered", parents=[child["id"]], **derive)

    world.admin.lift(TENANT, switch["id"])
    assert world.texts("note") == {"note poison"}
    assert len(world.texts("note", bank="sales")) == 3


def test_a_tenant_switch_stops_writes_but_not_recall_nor_other_tenants(world):
    other = world.add_tenant("acme-corp")
    world.write()
    world.kill("tenant_writes")
    with refused(403, "kill_switch"):
        world.write("more")
    assert world.texts("tea") == {"Likes green tea"}
    assert other.write()["status"] == 201


def test_a_switch_names_its_target_exactly(world):
    for source in ("u1", "u10", "U1"):
        world.write(f"from {source}", source=source)
    other = world.add_tenant("acme-corp")
    other.write("from afar", source="u1")
    world.kill("source", "u1")
    assert world.kill("writer", BANK)["matches"] == 0
    assert world.texts("from") == {"from u10", "from U1"}
    assert other.texts("from") == {"from afar"}
    assert world.write("still open", source="u10")["status"] == 201
    assert [each["target"] for each in world.admin.kill_switches(TENANT)["items"]] == ["u1", BANK]


def test_a_switch_on_a_mistyped_or_missing_target_is_refused(embedded):
    for scope in ("memory", "bank"):
        with refused(404, "not_found"):
            embedded.kill(scope, "typo")
    for scope, target in (("source", None), ("tenant_writes", "x")):
        with refused(422, "invalid_request"):
            embedded.kill(scope, target)


@pytest.mark.parametrize(
    ("scope", "target", "named", "spared"),
    [
        (
            "source_domain",
            "Evil.Example",
            ["https://WWW.evil.example:8443/a", "Eve <eve@mail.evil.example>", "evil.example/p"],
            ["https://notevil.example", "https://evil.example@good.example/", "x@evil.example.org"],
        ),
        ("source_prefix", "mail:4", ["mail:4", "mail:42/x"], ["Mail:4", "mail:5", "a mail:4"]),
        ("source_prefix", "%_", ["%_a"], ["ab"]),
    ],
)
def test_a_switch_on_a_domain_or_a_prefix_binds_old_and_new_sources(
    world, scope, target, named, spared
):
    for source in named + spared:
        world.write(f"note {(named + spared).index(source)}", source=source)
    switch = world.kill(scope, target)
    assert switch["matches"] == len(named)
    assert {each["source"]["id"] for each in world.recall("note")["memories"]} == set(spared)
    with refused(403, "kill_switch"):
        world.write("note new", source=f"{named[0]}/new")
    world.admin.lift(TENANT, switch["id"])
    assert len(world.texts("note")) == len(named + spared)


def test_a_switch_lifts_itself_at_its_end_without_a_sweep(embedded, days_pass):
    embedded.write("note", source="a@evil.example")
    ending = {"scope": "source_domain", "target": "evil.example", "reason": "A drill"}
    embedded.admin.kill(TENANT, **ending, ends_at=(datetime.now(UTC) + timedelta(1)).isoformat())
    assert embedded.texts("note") == set()
    days_pass(2)
    assert embedded.texts("note") == {"note"}
    assert embedded.write("more", source="a@evil.example")["status"] == 201
    embedded.sweep()
    assert [each["action"] for each in embedded.events()].count("switch.ended") == 1
    with refused(422, "invalid_request"):
        embedded.admin.kill(TENANT, **ending, ends_at="2020-01-01T00:00:00Z")


@pytest.mark.parametrize("count", [1, 100, 1000])
def test_the_visibility_rule_never_reads_the_whole_ledger(embedded, count):
    last = embedded.write()["id"]
    for number in range(2):
        last = embedded.write(f"note {number}", kind="agent", parents=[last])["id"]
    with embedded.warden.read(TENANT) as tx:
        driver, statements = tx.db.connection.driver_connection, []
        driver.set_trace_callback(statements.append)
        assert visibility.among(tx, PURPOSE, range(3, 3 + count)) == {3}
        view = View(tx, mock.Mock(), ReadRequest(**PLACE))
        assert list(view.open([*view.revisions, *range(count)]))
        driver.set_trace_callback(None)
        plans = [driver.execute(f"EXPLAIN QUERY PLAN {s}") for s in statements]
        scanned = {step.split()[1] for plan in plans for *_, step in plan if step[:4] == "SCAN"}
    assert scanned == {"json_each", "ancestry"}


def test_no_cache_on_the_way_may_keep_a_memory(embedded):
    answer = embedded.http(embedded.agent.token).get(f"/v1/memories/{embedded.write()['id']}")
    assert (answer.status_code, answer.headers["Cache-Control"]) == (200, "no-store")
