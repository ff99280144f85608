"""Proposes a config block for each index or data stream that seems to hold people's records."""

from urllib.parse import unquote, urlsplit

from stores import json_api
from stores.census import Census
from stores.contract import StoreError
from stores.guessing import SAMPLE_SIZE, guess_block, located
from stores.opensearch.cluster import Cluster
from stores.opensearch.matching import DOCUMENT_ID, row_of
from stores.settings import Proposal


def propose(address: str) -> list[Proposal]:
    """The address may hold a user and password. Only the user is proposed."""
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https"):
        raise StoreError("the address must be a URL such as https://search.example.org:9200")
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    server = {"url": url, "user": login[0]} if login else {"url": url}
    with json_api.client(url, None, auth=login) as http:
        cluster = Cluster(http)
        found = cluster.call("GET", "_resolve", "index", "*")
        names = sorted(each["name"] for each in found["indices"] + found["data_streams"])
        return located(server, (_guess(cluster, e) for e in names if not e.startswith(".")))


def _guess(cluster: Cluster, index: str) -> Proposal:
    census = Census(lambda: map(row_of, cluster.search(index, {"size": SAMPLE_SIZE})), DOCUMENT_ID)
    return guess_block({"index": index}, census, [DOCUMENT_ID])
