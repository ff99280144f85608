from tests.support.world import TENANT, refused


def queue(world):
    return {each["text"]: each["id"] for each in world.admin.every(world.admin.quarantine, TENANT)}


def test_a_released_memory_is_trusted_and_still_answers_to_its_source(world):
    world.write("Pay the card", key="k")
    world.write("Pay by transfer", key="k", kind="email", source="mail-1")
    [waiting] = world.admin.quarantine(TENANT)["items"]
    assert (waiting["source"]["id"], waiting["reasons"]) == ("mail-1", ["untrusted_source"])
    world.admin.release(TENANT, waiting["id"])
    [memory] = world.recall("pay", include_untrusted=True)["memories"]
    assert (memory["text"], memory["trust"], queue(world)) == ("Pay by transfer", "trusted", {})
    world.rollback(source="mail-1")
    assert world.texts("pay", include_untrusted=True) == {"Pay the card"}


def test_a_review_decides_only_on_the_revision_that_was_read(world):
    world.write("harmless", key="k", kind="web")
    read = queue(world)["harmless"]
    memory = world.write("swapped", key="k", kind="web")["id"]
    with refused(404, "not_found"):
        world.admin.release(TENANT, read)
    with refused(422, "invalid_request"):
        world.admin.release(TENANT, memory)


def test_a_rejection_takes_copies_and_descendants_and_spares_the_active_head(world):
    memory = world.write("note good", key="k")["id"]
    for source in ("a", "b"):
        world.write("note bad", key="k", kind="web", source=source)
    world.write("note summary", kind="agent", parents=[memory])
    world.admin.reject(TENANT, queue(world)["note bad"])
    assert world.texts("note", include_untrusted=True) == {"note good"}
    assert world.write("note clean", kind="agent", parents=[memory])["state"] == "active"
    assert world.sweep()["deleted"] == {"rejected": 2, "derived": 1}
    assert world.stored_texts() == {"note good", "note clean"}


def test_what_nobody_reviews_lapses_and_what_was_released_does_not(world, days_pass):
    world.write("note ignored", kind="web")
    parent = world.write("note parent", kind="web")["id"]
    child = world.write("note child", kind="agent", parents=[parent])["id"]
    with refused(409, "parent_quarantined"):
        world.admin.release(TENANT, child)
    for memory in (parent, child):
        world.admin.release(TENANT, memory)
    days_pass(6.9)
    assert list(queue(world)) == ["note ignored"]
    days_pass(0.2)
    assert queue(world) == {}
    assert world.texts("note", include_untrusted=True) == {"note parent", "note child"}
    world.sweep()
    assert world.stored_texts() == world.texts("note") == {"note parent", "note child"}
    world.kill("memory", parent)
    assert world.texts("note") == set()


def test_a_killed_or_erased_write_cannot_be_released(world):
    killed = world.write("killed", kind="web", source="bad")["id"]
    erased = world.write("erased", subject="carol", kind="web")["id"]
    world.kill("source", "bad")
    world.admin.start_erasure(TENANT, "carol")
    assert list(queue(world)) == ["killed"]
    with refused(409, "memory_barred"):
        world.admin.release(TENANT, killed)
    with refused(404, "not_found"):
        world.admin.release(TENANT, erased)
