"""Proposes a config block for each index or data stream that seems to hold people's records."""

from typing import Any

import httpx

from stores import json_api
from stores.addresses import inspecting, sampled, split_login
from stores.guessing import SAMPLE_SIZE, guess_block, located
from stores.opensearch.cluster import Cluster
from stores.opensearch.matching import DOCUMENT_ID, row_of
from stores.settings import Proposal, Skipped

_NEEDS_LOGIN = "the server refused the request; give a login, as in https://USER:PASSWORD@HOST"


def propose(address: str) -> list[Proposal]:
    """The address may hold a user and a password, or an API key as the password of nobody."""
    server, (_, user, password) = json_api.server_keys(address), split_login(address)
    login: dict[str, Any] = {}
    if user:
        server = {"url": server["url"], "user": user, "password": password}
        login = {"auth": (user, password)}
    elif password:
        login = {"headers": {"Authorization": f"ApiKey {password}"}}
    with inspecting(), json_api.client(server["url"], None, **login) as http:
        if http.get("").status_code == httpx.codes.UNAUTHORIZED:
            return [Skipped("its indices", _NEEDS_LOGIN)]
        cluster = Cluster(http)
        found = cluster.call("GET", "_resolve", "index", "*")
        names = sorted(each["name"] for each in found["indices"] + found["data_streams"])
        return located(server, (_guess(cluster, e) for e in names if not e.startswith(".")))


def _guess(cluster: Cluster, index: str) -> Proposal:
    census = sampled(lambda: map(row_of, cluster.search(index, {"size": SAMPLE_SIZE})), DOCUMENT_ID)
    return guess_block({"index": index}, census, [DOCUMENT_ID])
