"""What audits find in a vector index, and in the models that feed it."""

from contextlib import closing

import pytest

from tests.support.audits import audit, passes
from tests.support.indexes import Collections
from tests.support.world import TENANT, open_world


def test_an_index_with_the_right_count_of_the_wrong_vectors_is_found(indexed, outside):
    lost = indexed.write()["id"]
    indexed.write("Drives a car")
    assert audit(indexed).advice == ["no_checkpoints"]
    assert passes(indexed, "indexes")
    [name] = outside.names()
    [row] = (each for each in outside.rows(name) if each["id"].startswith(lost))
    outside.remove(name, row["id"])
    outside.put(name, {**row, "id": "mem_stray@1"})
    found = audit(indexed, "indexes")
    assert found.kinds == ["index_gaps", "index_strays"]
    assert found["index_gaps"]["evidence"]["ids"] == [f"{lost}@1"]
    indexed.admin.rebuild_index(TENANT)
    assert passes(indexed, "indexes")


def test_an_index_that_is_down_is_no_pass_and_one_that_is_behind_is_advice(tmp_path, tables, model):
    with tables.world(tmp_path, model) as world:
        world.write()
        with tables.cable.pulled():
            world.write("Drives a car")
            assert audit(world, "indexes").status == "unchecked"
        found = audit(world, "indexes")
        assert (found.status, found.advice) == ("clean", ["index_behind"])


def test_an_erased_persons_vector_that_came_back_is_erased_again(tmp_path, tables, model):
    with tables.world(tmp_path, model) as world:
        hers, his = world.write()["id"], world.write(subject="bob")["id"]
        [name] = tables.names()
        [row] = (each for each in tables.rows(name) if each["id"].startswith(hers))
        world.erase("alice")
        assert passes(world, "erasures")
        tables.put(name, row)
        assert audit(world, "erasures")["data_came_back"]["store"] == "index"
        assert tables.ids() == {his}


def test_a_regulated_tenant_in_the_shared_index_is_found_until_it_moves(tmp_path, tables, model):
    with tables.world(tmp_path, model) as world:
        world.write()
        assert passes(world, "stores")
    with tables.world(tmp_path, model, regulated={TENANT: {}}) as world:
        assert audit(world, "stores").kinds == ["regulated_shared"]
        world.admin.rebuild_index(TENANT)
        assert passes(world, "stores")
    with tables.world(tmp_path, model, "another") as world:
        assert "pinned to" in audit(world, "recall")["arm_off"]["detail"]


def test_mixed_models_and_arms_that_are_off_are_found(tmp_path, model):
    def using(name):
        block = {"url": model.url, "model": name}
        return open_world(
            tmp_path, embedder={"kind": "openai", **block}, reranker={"kind": "http", **block}
        )

    with using("first") as world:
        world.write()
        assert audit(world, "recall").items == []
    with using("second") as world:
        world.write("Drives a car")
        found = audit(world, "recall")
        assert (found.kinds, found.advice) == (["mixed_models"], ["vectors_missing"])
        world.sweep()
        assert audit(world, "recall").items == []
        model.fail = True
        off = audit(world, "recall").items
        assert [each["evidence"]["arm"] for each in off] == ["dense", "rerank"]
    with open_world(tmp_path) as world:
        assert audit(world, "recall").kinds == ["arm_off"]


@pytest.mark.slow
def test_a_milvus_near_its_ceiling_is_found(tmp_path, lite_server):
    def audited(url, ceiling):
        fields = {"id": "id", "subject": "user_id"}
        block = {"kind": "milvus", "uri": url, "collection": "c", "fields": fields}
        stores = {"vectors": {**block, "tenants": [TENANT]}}
        with open_world(tmp_path, stores, audits={"milvus_capacity": ceiling}) as world:
            return audit(world, "milvus_capacity")

    with closing(Collections(lite_server)) as outside, outside.client() as client:
        client.create_collection(f"{outside.prefix}_a", dimension=2)
        before = audited(outside.url, 1)["milvus_near_capacity"]["amount"]
        for partition in ("b", "c", "d"):
            client.create_partition(f"{outside.prefix}_a", partition)
        assert audited(outside.url, before + 3)["milvus_near_capacity"]["amount"] == before + 3
        assert audited(outside.url, 2 * (before + 3)).outcomes == {"milvus_capacity": "passed"}
        with outside.cable.pulled():
            assert audited(outside.cable.url, 1000).status == "unchecked"
