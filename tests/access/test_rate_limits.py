import asyncio

import httpx
import pytest

from control.access.identity import limits
from control.base.errors import Problem
from control.core.settings.identity import RateLimitSettings
from memwarden import ApiError
from tests.support.clock import Clock, clocked_world
from tests.support.world import body, refused


@pytest.fixture
def limited(tmp_path):
    with clocked_world(tmp_path, rate_limit={"per_second": 0.25, "burst": 2}) as world:
        yield world


def granted(limiter, identity, attempts):
    for done in range(attempts):
        try:
            limiter.spend(identity)
        except Problem:
            return done
    return attempts


def test_the_default_is_2000_a_second_and_idle_time_is_not_saved_up():
    limiter = limits.RateLimiter(RateLimitSettings(), clock := Clock())
    for pause, expected in [(0, 2000), (0.25, 500), (3600, 2000)]:
        clock.advance(pause)
        assert granted(limiter, "bot", 5000) == expected


def test_a_crowd_of_identities_is_forgotten_but_one_that_keeps_calling_is_not(monkeypatch):
    monkeypatch.setattr(limits, "MAX_IDENTITIES", 10)
    limiter = limits.RateLimiter(RateLimitSettings(per_second=1), Clock())
    limiter.spend("greedy")
    for number in range(100):
        assert (granted(limiter, f"user {number}", 2), granted(limiter, "greedy", 1)) == (1, 0)
    assert granted(limiter, "user 0", 2) == 1


def test_a_caller_who_waits_as_told_gets_through(limited):
    limited.write("Tea one")
    limited.write("Tea two")
    for wait in (4, 3, 2, 1):
        with pytest.raises(ApiError) as caught:
            limited.write("Tea three")
        error = caught.value
        assert (error.status, error.code, error.retry_after) == (429, "rate_limited", wait)
        assert limited.http(limited.agent.token).get("/docs").headers["retry-after"] == str(wait)
        limited.clock.advance(1)
    assert limited.texts("tea") == {"Tea one", "Tea two"}


def test_a_batch_counts_once_and_a_namesake_has_its_own_limit(limited):
    for _ in range(2):
        answer = limited.agent.client.remember_many([body(f"Tea {n}") for n in range(5)])
        assert {item["status"] for item in answer["items"]} <= {200, 201}
    with refused(429, "rate_limited"):
        limited.recall("tea")
    assert len(limited.new_agent().texts("tea")) == 5
    assert limited.http(limited.agent.token).get("/healthz").status_code == 200


def test_the_body_of_a_limited_request_is_not_read(limited):
    read = []

    async def content():
        read.append(True)
        yield b"{}"

    async def post():
        headers = {"Authorization": f"Bearer {limited.agent.token}"}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(limited.local.app)) as http:
            return await http.post("http://test/v1/memories", content=content(), headers=headers)

    assert [asyncio.run(post()).status_code == 429 for _ in range(3)] == [False, False, True]
    assert len(read) == 2
