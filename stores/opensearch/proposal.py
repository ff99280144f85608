"""Proposes a config block for each index or data stream that seems to hold people's records."""

from typing import Any
from urllib.parse import unquote, urlsplit

from stores.contract import StoreError
from stores.guessing import SAMPLE_SIZE, guess_fields
from stores.opensearch.cluster import connect
from stores.opensearch.matching import DOCUMENT_ID, row_of


def propose(address: str) -> list[dict[str, Any]]:
    """The address may hold a user and password. Only the user is proposed."""
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https"):
        raise StoreError("the address must be a URL such as https://search.example.org:9200")
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    server = {"url": url, "user": login[0]} if login else {"url": url}
    blocks = []
    with connect(url, login=login) as cluster:
        found = cluster.call("GET", "_resolve", "index", "*")
        names = sorted(each["name"] for each in found["indices"] + found["data_streams"])
        for name in (each for each in names if not each.startswith(".")):
            hits = cluster.call("POST", name, "_search", body={"size": SAMPLE_SIZE})["hits"]["hits"]
            if fields := guess_fields(map(row_of, hits), key=DOCUMENT_ID):
                blocks.append({**server, "index": name, "fields": fields})
    return blocks
