"""Times the console's pages with 100,000 memories and 10,000 requests, against a tenth of that.

Run it as `python -m bench.console`. It exits 1 if a target is missed.
"""

import re
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial

import httpx

from bench.incidents import TENANT, fill, write
from bench.installation import installed
from control.app.local import Local
from memwarden import Client

SIZES, ROUNDS, MOST_GROWTH = (10_000, 100_000), 15, 2
FULL_PAGE = 'rel="next"'
Load = Callable[[], httpx.Response]


def open_requests(admin: Client, count: int) -> None:
    """None is overdue or closed, so the lists of those find nothing to stop at."""
    today = datetime.now(UTC).date()
    items = [
        {
            "subject": f"p{n}",
            "type": "erase",
            "regime": "gdpr",
            "received": (today - timedelta(n % 20)).isoformat(),
        }
        for n in range(count)
    ]
    for at in range(0, count, 1000):
        admin.open_requests(TENANT, items[at : at + 1000])


def pages(local: Local, agent: Client, size: int) -> dict[str, tuple[Load, str]]:
    """Each page, and something that it must hold. What is listed was written last."""
    admin = local.client()
    fill(local, agent, size, [f"Parcel {n} is on its way" for n in range(1000)])
    open_requests(admin, size // 10)
    agent.remember_many([write(f"Page {n}", "reader", "shop", "web") for n in range(30)])
    bad = agent.remember_many([write(f"Lie {n}", "reader", "evil") for n in range(30)])["items"]
    incident = admin.open_incident(TENANT, source="evil", reason="A drill")["id"]
    middle = admin.requests(TENANT, state="open", limit=size // 100)
    for _ in range(4):
        middle = admin.requests(TENANT, state="open", limit=size // 100, after=middle["next"])
    request = middle["items"][0]["id"]

    site = "http://127.0.0.1/console"
    http = httpx.Client(transport=local, base_url=f"{site}/t/{TENANT}")
    token = admin.create_token(TENANT, name="bench", role="admin")["token"]
    http.post(f"{site}/sign-in", data={"token": token, **csrf(http.get(f"{site}/sign-in"))})
    proof = csrf(http.get("/search"))

    def get(path: str, holds: str = FULL_PAGE) -> tuple[Load, str]:
        return partial(http.get, path), holds

    def post(path: str, holds: str = "Next page", **typed: str) -> tuple[Load, str]:
        return partial(http.post, path, data=typed | proof), holds

    return {
        "overview": get("", "Nothing is overdue"),
        "open requests": get("/requests"),
        "open requests, half way": get(f"/requests?after={middle['next']}"),
        "all requests": get("/requests?view=all"),
        "overdue requests": get("/requests?view=overdue", "No request is overdue"),
        "closed requests": get("/requests?view=closed", "No request is closed"),
        "a request": get(f"/requests/{request}", "Check the identity"),
        "a person": post("/people", "1,000", subject="p1"),
        "search by source": post("/search", source="evil"),
        "search by writer": post("/search", writer="bench"),
        "search by person": post("/search", subject="p1"),
        "search by a common phrase": post("/search", phrase="parcel"),
        "a memory": get(f"/memories/{bad[0]['id']}", "Lie 0"),
        "incidents": get("/incidents", "A drill"),
        "an incident": get(f"/incidents/{incident}"),
        "a rollback plan": post(f"/incidents/{incident}/rollback", "Next changes"),
        "switches": get("/switches", "A drill"),
        "quarantine": get("/quarantine"),
        "audit log": get("/log"),
    }


def csrf(page: httpx.Response) -> dict[str, str]:
    return {"csrf": re.findall(r'name="csrf" value="(.*?)"', page.text)[0]}


def main() -> int:
    timings: dict[tuple[str, int], list[float]] = defaultdict(list)
    with ExitStack() as resources:
        sites = {n: pages(*resources.enter_context(installed("contract")), n) for n in SIZES}
        names = list(sites[SIZES[0]])
        for name in names * ROUNDS:
            for size in SIZES:
                load, expected = sites[size][name]
                started = time.perf_counter()
                page = load()
                timings[name, size].append(time.perf_counter() - started)
                assert (page.status_code, expected in page.text) == (200, True), name
    growths = []
    for name in names:
        small, large = (statistics.median(timings[name, size]) for size in SIZES)
        growths.append(large / small)
        print(f"{name}: {small * 1e3:.1f} ms, then {large * 1e3:.1f} ms; {large / small:.2f} times")
    print(f"Target: at most {MOST_GROWTH} times, from {SIZES[0]:,} to {SIZES[1]:,} memories")
    return int(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
