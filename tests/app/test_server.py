"""The installed server, over a real socket, with both clients of the SDK."""

import asyncio
import json

import httpx
import pytest

from memwarden import ApiError, AsyncClient, Client, Unreachable
from tests.support.processes import free_port, memwarden, serving
from tests.support.stores import MilvusLite, notes_of
from tests.support.world import BANK, PURPOSE, TENANT, body, refused, write_config

SCOPE = {"banks": [BANK], "purposes": [PURPOSE], "subject": "*"}


@pytest.mark.slow
def test_the_async_client_and_the_command_work_against_two_workers(tmp_path):
    notes = notes_of("canary-her", "bob")
    store = MilvusLite(tmp_path).fill(notes)
    config, tenant = write_config(tmp_path, {"vectors": store.config()}), 'a%20 "b"?#é.'

    async def use(url, token):
        async with AsyncClient(url, token) as admin:
            await admin.create_tenant(tenant)
            await admin.declare_purpose(tenant, PURPOSE, basis="contract")
            issued = await admin.create_token(tenant, name="bot", role="agent", **SCOPE)
            async with AsyncClient(url, issued["token"]) as agent:
                await asyncio.gather(*(agent.remember(**body(f"canary {n}")) for n in range(20)))
                erasure = await admin.erase(tenant, "alice")
                assert (erasure["status"], erasure["stores"][0]["found"]) == ("complete", 20)
                with pytest.raises(ApiError, match="subject_erased"):
                    await agent.remember(**body())
            events = [event async for event in admin.every(admin.audit_events, tenant, limit=5)]
            assert [event["seq"] for event in events] == list(range(len(events)))
            assert "PUBLIC KEY" in await admin.signing_key()

    with serving(config, "--workers", 2) as url:
        token_file = tmp_path / "data/admin.token"
        assert token_file.stat().st_mode & 0o777 == 0o600
        token = token_file.read_text().strip()
        asyncio.run(use(url, token))

        erase = ["erase", "--url", url, "--tenant", TENANT, "--subject", "canary-her", "--yes"]
        assert memwarden(*erase).returncode == 2
        done = memwarden(*erase, "--json", MEMWARDEN_TOKEN=token)
        assert (done.returncode, json.loads(done.stdout)["stores"][1]["state"]) == (0, "purged")
        assert store.traces(notes) == notes[1::2]
        assert len(store.contents()) == 3  # the server has given the folder back

        huge = httpx.post(
            f"{url}/v1/memories",
            content=bytes(17 << 20),
            headers={"Authorization": f"Bearer {token}"},
        )
        assert huge.json()["code"] == "body_too_large"
        assert memwarden("serve", "--config", config, "--port", url.split(":")[2]).returncode == 2

    log = (tmp_path / "server.log").read_text()
    assert "/v1/memories" in log
    assert "canary" not in log
    assert token not in log

    with serving(config, MEMWARDEN_ADMIN_TOKEN="replacement") as url:
        with Client(url, token) as stale, refused(401, "unauthenticated"):
            stale.tenants()
        with Client(url, "replacement") as admin:
            assert len(admin.tenants()["items"]) == 2
    assert not token_file.exists()


def test_a_server_that_is_down_is_its_own_error():
    url = f"http://127.0.0.1:{free_port()}"
    with Client(url, "token") as client, pytest.raises(Unreachable):
        client.tenants()
    assert (
        memwarden("erase", "--url", url, "--tenant", "t", "--subject", "s", "--yes").returncode == 3
    )


@pytest.mark.slow
def test_a_server_whose_detector_cannot_load_does_not_start(tmp_path):
    config = write_config(tmp_path, gate={"spacy_model": "no_such_model"})
    done = memwarden("serve", "--config", config, "--port", free_port())
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("Error: gate.spacy_model")
