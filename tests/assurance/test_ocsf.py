"""The SIEM feed, against the published OCSF schema."""

import json
import re
from functools import cache

import pytest
from jsonschema import Draft202012Validator, ValidationError
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema

from audit import ocsf
from tests.support.backups import Site
from tests.support.processes import ROOT
from tests.support.world import TENANT, open_world, refused, tenant_path


@cache
def published():
    return get_ocsf_schema(version=ocsf.VERSION)


@cache
def validator(name):
    return Draft202012Validator(OcsfJsonSchemaEmbedded(published()).get_class_schema(name))


def validate(event):
    [(name, kind)] = [
        c for c in published()["classes"].items() if c[1]["uid"] == event["class_uid"]
    ]
    validator(name).validate(event)
    # JSON Schema cannot say that a name agrees with its number.
    activity = kind["attributes"]["activity_id"]["enum"][str(event["activity_id"])]["caption"]
    assert event["class_name"] == kind["caption"]
    assert activity in (event["activity_name"], "Other")


def test_real_events_are_valid_ocsf_of_the_fitting_class(tmp_path):
    with open_world(tmp_path, alerts={"quarantined": 2}) as world:
        world.write("Alice has gout")
        world.recall("gout")
        for number in range(2):
            world.write(f"Offer {number}", kind="web", source="shop")
        world.admin.acknowledge_alert(TENANT, world.admin.alerts(TENANT)["items"][0]["id"])
        world.erase("alice")
        with refused(403, "subject_erased"):
            world.write()
        for token in (None, world.agent.token):
            world.http(token).get(f"{tenant_path()}/tokens")
        events = list(world.admin.every(world.admin.ocsf_events, TENANT, limit=4))
        assert [e["metadata"]["sequence"] for e in events] == [e["seq"] for e in world.events()]
    for event in events:
        validate(event)
    assert len({event["metadata"]["uid"] for event in events}) == len(events)
    assert not re.search("alice|gout", json.dumps(events), re.IGNORECASE)
    found = {event["message"]: (event["type_uid"], event["status_id"]) for event in events}
    expected = {
        "token.issued": (600301, 1),
        "memory.written": (600505, 1),
        "memory.recalled": (600504, 1),
        "memory.refused": (600505, 2),
        "ledger.erased": (600507, 1),
        "alert.raised": (200401, 1),
        "alert.acknowledged": (200402, 2),
        "access.unauthenticated": (300201, 2),
        "access.denied": (600399, 2),
    }
    assert {action: found[action] for action in expected} == expected
    with pytest.raises(ValidationError):
        validate({**events[0], "not_in_ocsf": 1})


def test_every_action_in_the_source_converts():
    source = "".join(path.read_text() for path in ROOT.glob("control/**/*.py"))
    actions = set(re.findall(r'record\(\s*(?:tx, )?"(\w+\.\w+)"', source))
    assert len(actions) > 40
    facts = {"id": "x", "code": "x", "status": "incomplete"}
    event = {"seq": 0, "time": "2026-03-01T10:00:00.001000Z", "tenant": "t", "actor": "a"}
    for action in sorted(actions):
        entry = json.dumps({**event, "token": None, "action": action, "facts": facts}).encode()
        validate(converted := ocsf.convert(entry))
        assert converted["time"] == 1772359200001


def test_the_feed_resumes_without_gap_or_repeat_and_notices_a_restore(tmp_path, run):
    def feed():
        status, printed, _ = run(f"audit ocsf --tenant {TENANT} --cursor-file cursor")
        return status, [json.loads(line)["metadata"]["sequence"] for line in printed.splitlines()]

    site = Site(tmp_path, {}, run)
    with site.open() as world:
        site.do("create b.bak")
        assert [feed(), feed()] == [(0, [0, 1, 2]), (0, [])]
        world.write()
        assert feed() == (0, [3])
        with refused(422, "invalid_request"):
            world.admin.ocsf_events(TENANT, after="3")
    site.do("restore b.bak --yes")  # event 3 is now the restore's
    assert feed() == (2, [])
    assert run(f"audit ocsf --tenant {TENANT} --cursor-file no/folder")[:2] == (2, "")
