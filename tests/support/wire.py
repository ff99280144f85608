"""What a server answered and what it stored, read without any of memwarden's code."""

import json
from base64 import b64decode
from collections import Counter
from contextlib import closing
from hashlib import sha256
from http.client import HTTPConnection


def post(port, path, token, body, **headers):
    """The status and the JSON. It costs far less than the SDK, which matters under load."""
    headers |= {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as http:
        http.request("POST", path, json.dumps(body).encode(), headers)
        answer = http.getresponse()
        return answer.status, json.loads(answer.read())


def events_without_a_gap(rows, tenant, checkpoint):
    """`rows` runs a query on the data database."""

    def root(leaves):  # RFC 9162
        if len(leaves) == 1:
            return sha256(b"\0" + leaves[0]).digest()
        half = 2 ** ((len(leaves) - 1).bit_length() - 1)
        return sha256(b"\1" + root(leaves[:half]) + root(leaves[half:])).digest()

    found = rows(f"SELECT entry FROM audit_events WHERE tenant_id = '{tenant}' ORDER BY seq")
    leaves = [entry for (entry,) in found]
    events = list(map(json.loads, leaves))
    assert [each["seq"] for each in events] == list(range(len(events)))
    _, size, signed_root = checkpoint.splitlines()[:3]
    assert b64decode(signed_root) == root(leaves[: int(size)])
    return events


def times_recorded(events, action):
    return Counter(each["facts"]["id"] for each in events if each["action"] == action)
