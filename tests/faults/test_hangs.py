"""Under mixed load, each part that the server calls goes silent in turn."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from tests.faults import services
from tests.faults.load import PATIENCE, Load
from tests.faults.test_outages import NO_AUDITS, VARIABLES
from tests.support import metrics, valkey
from tests.support.embedding import model_server
from tests.support.kms import query
from tests.support.processes import eventually
from tests.support.silence import Relay
from tests.support.world import BANK, PURPOSE, TENANT, by_store, write_config

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("hangs")]
LIMITS = {"timeout_seconds": 2, "pause_seconds": 1}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """On SQLite, where all tenants share one write lock."""
    folder = tmp_path_factory.mktemp("hangs")
    with ExitStack() as stack:
        vault = stack.enter_context(services.vault(folder))
        cache = stack.enter_context(valkey.Server(folder / "valkey"))
        others = map(stack.enter_context, (services.opa(folder), model_server()))
        kms, store, opa, embedder = (
            stack.enter_context(Relay(each.url)) for each in (vault, cache, *others)
        )
        far = {"default": "far", "vault": {"far": {"url": kms.url, "token": vault.token}}}
        config = write_config(
            folder,
            {"cache": valkey.Cache(cache).config(purge=False, url=store.url, **LIMITS)},
            opa={"url": opa.url, **LIMITS},
            kms={**far, "cache_seconds": 1, **LIMITS},
            embedder={"kind": "openai", "url": embedder.url, "model": "words", **LIMITS},
            metrics={"token": metrics.TOKEN},
            audits=NO_AUDITS,
        )
        server = stack.enter_context(services.memwarden(config, **VARIABLES))
        load = Load(server.url, cache)

        def scrape():
            return metrics.Scrape(httpx.get(f"{server.url}/metrics", headers=metrics.AUTHORIZED))

        def hangs_of(name):
            """How many the log and the metrics both tell of."""
            lines = server.log.read_text().rpartition("\n")[0].splitlines()
            said = [json.loads(line) for line in lines if '"dependency failed"' in line]
            counted = scrape()("dependency_failures_total", dependency=name) or 0
            return min(counted, sum(each["dependency"] == name for each in said))

        def check():
            load.check(lambda sql: query(folder / "data/memwarden.db", sql), server.log)
            assert "called under a write lock" not in server.log.read_text()

        relays = {"opa": opa, "kms": kms, "embedder": embedder, "store": store}
        yield SimpleNamespace(load=load, scrape=scrape, hangs_of=hangs_of, check=check, **relays)


def test_a_silent_opa_stops_writes_but_no_recall_or_switch(site):
    load = site.load
    with load.running(), site.opa.silent():
        assert load.refusal(load.write) == "policy_unavailable"
        assert load.refusal(load.recall) is None
        load.admin.kill(TENANT, scope="source", target="another", reason="A drill")
        eventually(lambda: site.hangs_of("opa"))
    site.check()


def test_a_silent_kms_stops_its_own_tenants_alone(site):
    load = site.load
    load.admin.create_tenant_with_key("globex", provider="local")
    with load.running(), site.kms.silent():
        assert eventually(lambda: load.refusal(load.recall), PATIENCE) == "key_unavailable"
        assert load.refusal(load.write) == "key_unavailable"
        load.admin.kill("globex", scope="source", target="another", reason="A drill")
        eventually(lambda: site.hangs_of("kms:far"))
    site.check()


def test_a_silent_embedder_stops_no_write_or_recall(site):
    load = site.load

    def arms_off():
        found = load.agent.recall(bank=BANK, subject="bob", purpose=PURPOSE, query="drank tea")
        assert found["memories"]
        return found["arms_off"]

    with load.running(), site.embedder.silent():
        assert load.refusal(load.write) is None
        assert "dense" in arms_off()
        eventually(lambda: site.hangs_of("embedder"))
    eventually(lambda: "dense" not in arms_off())
    site.check()


def test_a_silent_store_is_unchecked_and_then_erased_from_unasked(site):
    load = site.load

    def verdict(erasure):
        found = load.admin.erasure(TENANT, erasure)
        return found["status"] != "running" and (found["status"], by_store(found)["cache"]["state"])

    with load.running(), site.store.silent():
        erasure = load.start_erasure()
        assert eventually(lambda: verdict(erasure), PATIENCE) == ("incomplete", "unchecked")
        assert load.refusal(load.write) is None
        eventually(lambda: site.hangs_of("store:cache"))
        eventually(lambda: site.scrape()("unchecked_erasures", store="cache"))
    site.check()
    assert not site.scrape()("unchecked_erasures")
