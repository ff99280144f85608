import json

import pytest

from tests.support.world import BANK, PURPOSE, body, tenant_path

CANARY = "canary words"
JSON = {"Content-Type": "application/json"}


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def encoded(**changes):
    return json.dumps({**body(CANARY), **changes}).encode()


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (encoded(subject=" \t"), 422, "subject: must not be blank"),
        (encoded(subject=""), 422, "subject: must not be blank"),
        (encoded(subject=7), 422, "subject: Input should be a valid string"),
        (encoded().replace(b'"subject": "alice", ', b""), 422, "subject: Field required"),
        (encoded(text=f"{CANARY}\0"), 422, "text: must not hold a NUL"),
        (encoded(text=f"{CANARY}\ud800"), 422, "text: must not hold a lone surrogate"),
        (encoded(key="\udc00"), 422, "key: must not hold a lone surrogate"),
        (encoded(parents=["\0"]), 422, "parents.0: must not hold a NUL"),
        (encoded(source={"kind": "\ud800", "id": "x"}), 422, "source.kind"),
        (encoded(source={"kind": CANARY, "id": "x"}), 422, "source.kind"),
        (encoded(text=CANARY + "é" * 32768), 422, "text: must be at most 65,536 bytes"),
        (encoded(bank="a/b"), 422, "bank: must not"),
        (encoded(metadata={CANARY: "\0"}), 422, "metadata: must not hold a NUL"),
        (encoded(metadata={"\ud800": CANARY}), 422, "metadata"),
        (encoded(metadata={"a": float("nan")}), 422, "finite"),
        (encoded(metadata=nested(17)), 422, "nested at most 16"),
        (encoded(metadata={"a": CANARY * 6000}), 422, "metadata: must be at most"),
        (encoded(**{CANARY: 1}), 422, "unknown key"),
        (encoded(**{"\ud800": 1}), 422, ""),
        (encoded()[:-9], 400, "not valid JSON"),
        (encoded().replace(b"alice", b"\xff"), 400, "not UTF-8"),
        (b"[" * 100_000, 400, "nested too deeply"),
        (b"", 422, "body: Field required"),
        (encoded(text=CANARY * 1_500_000), 413, "16 MiB"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_write_names_its_cause_echoes_nothing_and_stores_nothing(
    embedded, content, status, cause
):
    events = embedded.events()
    answer = embedded.http(embedded.agent.token).post("/v1/memories", content=content, headers=JSON)
    assert answer.status_code == answer.json()["status"] == status
    assert answer.headers["content-type"] == "application/problem+json"
    assert cause in answer.json()["detail"]
    assert "canary" not in answer.text
    assert embedded.events() == events


def test_text_of_exactly_the_limit_and_metadata_at_its_depth_are_stored(world):
    text = "tea " + "é" * 32766
    world.write(text, metadata={"big": 10**30, **nested(16)})
    assert world.texts("tea") == {text}


def test_a_body_of_undeclared_length_is_limited_too(embedded):
    chunks = (b" " * 2**20 for _ in range(17))
    answer = embedded.http(embedded.agent.token).post("/v1/memories", content=chunks, headers=JSON)
    assert answer.status_code == 413


def test_a_body_without_its_content_type_says_so(embedded):
    answer = embedded.http(embedded.agent.token).post("/v1/memories", content=encoded())
    assert (answer.status_code, answer.json()["code"]) == (415, "not_json")


@pytest.mark.parametrize("bad", [" ", "a\0", "\ud800", "x" * 1025])
def test_every_route_that_takes_a_subject_refuses_a_bad_one(embedded, bad):
    owner, agent = embedded.http(embedded.local.owner_token), embedded.http(embedded.agent.token)
    token = {"name": "n", "role": "agent", "banks": [BANK], "purposes": [PURPOSE]}
    for http, path, fields in (
        (agent, "/v1/recall", {"bank": BANK, "purpose": PURPOSE, "query": "q"}),
        (owner, f"{tenant_path()}/erasures", {}),
        (owner, f"{tenant_path()}/erasures", {"subject": "alice", "aliases": [bad]}),
        (owner, f"{tenant_path()}/reopenings", {}),
        (owner, f"{tenant_path()}/consents", {"purpose": PURPOSE, "granted": True}),
        (owner, f"{tenant_path()}/tokens", token),
    ):
        content = json.dumps({"subject": bad, **fields})
        assert http.post(path, content=content, headers=JSON).status_code == 422


@pytest.mark.parametrize(
    "path",
    [
        "/audit/events?after=x",
        "/audit/events?after=" + "9" * 30,
        "/audit/events?limit=0",
        "/audit/inclusion?seq=" + "9" * 30,
        "/audit/consistency?from=0",
        "/tokens?after=%00",
        "/erasures/%00",
        f"/banks/{BANK}/diff",
    ],
)
def test_a_bad_url_is_a_client_error(embedded, path):
    answer = embedded.http(embedded.local.owner_token).get(tenant_path() + path)
    assert (answer.status_code, answer.json()["code"]) == (422, "invalid_request")
