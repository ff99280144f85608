"""What Milvus Lite lacks: users, roles, and real partition keys."""

from contextlib import closing

import grpc
import numpy as np
import pytest
from pydantic import SecretStr
from pymilvus import MilvusException

from control.core.vector_databases.backend import Entry
from stores.milvus.capacity import capacity_used
from tests.memory.indexes.test_erasure import offboard, verdict
from tests.memory.indexes.test_recall import dense, status
from tests.support.indexes import Collections
from tests.support.milvus_server import ROOT_TOKEN, real_milvus
from tests.support.world import TENANT, by_store

pytestmark = pytest.mark.slow

PASSWORD = "not-a-secret"


def test_regulated_tenants_have_their_own_places_and_roles(tmp_path, model):
    regulated = {
        "clinic": {"isolation": "database", "password": PASSWORD},
        "bank": {"isolation": "collection", "password": PASSWORD},
    }
    with (
        real_milvus(authentication=True) as url,
        closing(Collections(url, token=ROOT_TOKEN)) as outside,
        outside.world(tmp_path, model, regulated=regulated) as world,
        outside.client() as root,
    ):
        agents = {tenant: world.add_tenant(tenant) for tenant in (TENANT, *regulated)}
        for tenant, agent in agents.items():
            agent.write(f"{tenant} car")
            agent.write("tea", subject="bob")
            assert dense(world, agent=agent) == ([f"{tenant} car"], None)
            assert status(world, tenant)["indexed"] == 2
        [own] = set(root.list_databases()) - {"default"}
        places = {t: (status(world, t)["collection"], own if t == "clinic" else "") for t in agents}
        assert outside.names(own) == [places["clinic"][0]]
        fields = root.describe_collection(places[TENANT][0])["fields"]
        assert [each["name"] for each in fields if each.get("is_partition_key")] == ["tenant"]

        # The shared collection's partition key makes 64 partitions, and the two others have one.
        assert capacity_used(url, SecretStr(ROOT_TOKEN)) == 64 + 1 + 1

        def may_read(user, name, database):
            with outside.client(database, f"{user}:{PASSWORD}") as client:
                try:
                    return bool(client.query(name, 'id != ""', ["id"]))
                except (MilvusException, grpc.RpcError):
                    return False

        users = {t: f"{outside.prefix}_{outside.rows(*places[t])[0]['tenant']}" for t in regulated}
        for tenant, user in users.items():
            assert [each for each in places if may_read(user, *places[each])] == [tenant]

        world.admin.rebuild_index("bank")
        for tenant, place in places.items():
            assert len(outside.rows(*place)) == 2
            erasure = world.erase("alice", tenant=tenant)
            assert (erasure["status"], len(outside.rows(*place))) == ("complete", 1)
            assert "purge failed" not in by_store(erasure)["index"]["detail"]

        # An exact read sees the write just before it, which the server's default would not.
        index = world.warden.engines.index
        [space] = index.spaces(TENANT)
        for entry in (Entry(f"mem_fresh@{number}", space.tag, 1) for number in range(5)):
            index.put(space, [(entry, np.ones(space.dimensions))])
            assert entry.id in index.owned_by(space, [1])

        for tenant, found in ((TENANT, 6), ("clinic", 1)):
            assert verdict(erasure := offboard(world, tenant)) == ("complete", "deleted", found)
            assert "purge failed" not in by_store(erasure)["index"]["detail"]
            assert outside.rows(*places[tenant]) == []
        assert len(outside.rows(*places["bank"])) == 1

        # memwarden itself reads as the tenant's user.
        root.revoke_role(users["bank"], users["bank"])
        assert dense(world, "tea", agents["bank"], subject="bob") == (["tea"], "unavailable")
