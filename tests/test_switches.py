import pytest

from tests.support.world import BANK, TENANT, refused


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
