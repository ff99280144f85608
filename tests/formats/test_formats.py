"""What an earlier release wrote keeps opening. Never make a sample again to get these to pass."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from control.app.local import open_local
from control.app.sweep import sweep
from control.core.settings.config import load_config
from control.core.transaction import SYSTEM
from tests.support.backups import DATA, KEYS, Site
from tests.support.world import PLACE, TENANT, Agent, refused

HERE = Path(__file__).parent
NUMBERS = sorted(each.stem.removeprefix("public-") for each in HERE.glob("public-*.pem"))
ALICES = {"Likes green tea", "Buys tea often", "The shop sells tea"}


@pytest.fixture(params=NUMBERS)
def sample(request, tmp_path):
    shutil.unpack_archive(HERE / f"installation-{request.param}.tar.xz", tmp_path, filter="data")
    return lambda name: HERE / name.format(request.param)


def years_later(monkeypatch, years):
    later = timedelta(365 * years)
    monkeypatch.setattr("control.base.clock.now", lambda: datetime.now(UTC) + later)


def check_governed(local, folder):
    agent, api = (
        Agent(local, {"id": "", "token": (folder / "agent.token").read_text()}),
        local.client(),
    )
    local.run_jobs()
    assert agent.client.look_up(key="drink", **PLACE)["memories"][0]["metadata"] == {"cups": 2}
    assert agent.texts("tea") == ALICES
    assert agent.client.read_file("/memories/a.md", **PLACE)["text"] == "- Calls at nine\n"
    assert agent.texts("tea", "bob") == {"Held tea", "The shop sells tea"}
    assert "Held tea" in str(found := api.search(TENANT, phrase="tea"))
    assert "Erased tea" not in str(found)
    with refused(403, "subject_erased"):
        agent.write("Is back", "carol")
    assert local.erase(TENANT, "bob")["status"] == "held"
    return agent, api


@pytest.mark.parametrize("years", [0, pytest.param(30, marks=pytest.mark.slow)])
def test_a_data_folder_of_an_earlier_release_opens_whole(sample, tmp_path, run, monkeypatch, years):
    years_later(monkeypatch, years)
    with open_local(load_config(tmp_path / "memwarden.toml")) as local:
        sweep(local.warden, TENANT, SYSTEM)
        agent, api = check_governed(local, tmp_path)
        assert api.signing_key() == sample("public-{}.pem").read_text()
        assert api.consents(TENANT, subject="alice")["items"][0]["granted"]
        closed, waiting = api.requests(TENANT)["items"]
        assert api.request(TENANT, closed["id"])["closing"]["outcome"] == "fulfilled"
        assert api.request(TENANT, waiting["id"])["person"]["subject"] == "alice"
        assert api.incidents(TENANT)["items"][0]["reason"] == "A sample"
        assert api.erasure(TENANT, closed["erasure_id"])["status"] == "complete"
        receipt = api.receipt(TENANT, closed["erasure_id"])
        assert receipt["payload"] in sample("receipt-{}.json").read_text()
        again = agent.write("Likes green tea", key="drink", metadata={"cups": 2})
        assert again["id"] == agent.client.look_up(key="drink", **PLACE)["memories"][0]["id"]
        assert local.erase(TENANT, "alice")["stores"][0]["found"] == 4
    assert run(f"audit verify --tenant {TENANT} --key {sample('public-{}.pem')}")[0] == 0


def test_what_was_typed_under_an_earlier_release_ends_with_an_erasure(sample, tmp_path):
    def typed(api):
        [incident] = api.incidents(TENANT)["items"]
        return {*incident["origin"].values(), incident["reason"], incident["switch"]["target"]}

    def under_the_tenants_key():
        entries = site.rows(KEYS, "SELECT facts ->> 'sealed' FROM journal WHERE kind LIKE 'sw%'")
        return any(each for (each,) in site.rows(DATA, "SELECT sealed FROM switches") + entries)

    site = Site(tmp_path, {}, None)
    with open_local(load_config(tmp_path / "memwarden.toml")) as local:
        api = local.client()
        assert (typed(api), under_the_tenants_key()) == ({"evil.example", "A sample"}, True)
        sweep(local.warden, TENANT, SYSTEM)
        assert (typed(api), under_the_tenants_key()) == ({"evil.example", "A sample"}, False)
        for hold in api.holds(TENANT)["items"]:
            if hold["scope"] == "incident" and not hold["released_at"]:
                api.release_hold(TENANT, hold["id"])
        local.erase(TENANT, "evil.example")
        assert typed(api) == {"<REMOVED>"}


@pytest.mark.slow
def test_backups_of_an_earlier_release_restore(sample, tmp_path, run):
    for file in (tmp_path / "data").glob("*.db*"):
        file.unlink()
    for command in ("restore-keys keys.backup", "restore data.backup"):
        status, _, errors = run(f"backup {command} --yes")
        assert status == 0, errors
    with open_local(load_config(tmp_path / "memwarden.toml")) as local:
        check_governed(local, tmp_path)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("verify", "receipt-{}.json"),
        ("verify", "bundle-{}.zip"),
        ("incidents verify", "report-{}.json"),
        ("audit verify", "log-{}.jsonl"),
    ],
)
def test_a_signed_document_of_an_earlier_release_verifies(sample, run, command, name):
    status, printed, errors = run(f"{command} {sample(name)} --key {sample('public-{}.pem')}")
    assert (status, "Verified" in printed) == (0, True), errors


def test_an_archived_piece_of_the_first_format_verifies(run):
    line = f"audit verify {HERE / 'piece-1.jsonl.gz'} --key {HERE / 'piece-1.pem'}"
    assert "Verified 3 events of acme from number 3" in run(line)[1]
