"""What a healthy server with no security plugin cannot show: logins, TLS and partial answers."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import ValidationError

from stores.contract import Person, StoreError
from stores.opensearch.settings import OpenSearchSettings
from tests.support.processes import free_port

BLOCK = {
    "kind": "opensearch",
    "url": "http://127.0.0.1:1",
    "index": "notes",
    "tenants": ["acme"],
    "fields": {"id": "_id", "subject": "user_id"},
}
NO_HITS = {
    "_scroll_id": "1",
    "_shards": {"total": 2, "successful": 2, "failed": 0},
    "hits": {"total": {"value": 0}, "hits": []},
}


@contextmanager
def answering(search=NO_HITS, status=200, tls=None):
    """Yields a URL, and the logins that arrive at it."""
    logins = set()
    answers = {
        "/_resolve/index/notes": {
            "indices": [{"name": "notes"}],
            "aliases": [],
            "data_streams": [],
        },
        "/notes": {"notes": {"aliases": {}, "mappings": {}, "settings": {}}},
        "/notes/_search": search,
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.add(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            path = self.path.partition("?")[0]
            self.send_response(status if path == "/notes/_search" else 200)
            self.end_headers()
            self.wfile.write(json.dumps(answers.get(path, {})).encode())

        do_POST = do_DELETE = do_GET  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", logins
        finally:
            server.shutdown()


def find(folder, **more):
    with (store := OpenSearchSettings(**BLOCK | more).connector(folder)).session():
        return store.find(Person("acme", ("alice",)))


@pytest.mark.parametrize(
    ("fault", "status", "reason"),
    [
        ({"timed_out": True}, 200, "cut a search short"),
        ({"terminated_early": True}, 200, "cut a search short"),
        ({"_shards": {"total": 2, "successful": 1, "failed": 1}}, 200, "shards"),
        ({"_shards": {"total": 2, "successful": 1, "failed": 0}}, 200, "shards"),
        ({"hits": {"total": {"value": 3}, "hits": []}}, 200, "ended a search early"),
        ({"error": {"type": "parse_exception", "reason": "alice"}}, 400, "parse_exception"),
        ({"error": "alice"}, 401, "refused the login"),
    ],
)
def test_a_partial_or_failed_search_is_an_error_that_quotes_nothing(
    tmp_path, fault, status, reason
):
    with answering(NO_HITS | fault, status) as (url, _), pytest.raises(StoreError) as error:
        find(tmp_path, url=url)
    assert reason in str(error.value)
    assert "alice" not in str(error.value)


def test_a_server_that_is_down_is_an_error(tmp_path):
    with pytest.raises(StoreError, match="cannot be reached"):
        find(tmp_path, url=f"http://127.0.0.1:{free_port()}")


def test_either_login_goes_with_every_request(tmp_path):
    with answering() as (url, logins):
        assert find(tmp_path, url=url, user="ann", password="pw") == []
        assert find(tmp_path, url=url, api_key="key") == []
    assert logins == {f"Basic {base64.b64encode(b'ann:pw').decode()}", "ApiKey key"}


def test_a_private_certificate_is_trusted_only_through_the_ca_file(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=search")
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    certificate = draft.add_extension(hosts, critical=False).sign(key, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (tmp_path / "ca.pem").write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    with answering(tls=tls) as (url, _):
        assert find(tmp_path, url=url, ca_file="ca.pem") == []
        with pytest.raises(StoreError, match="not trusted"):
            find(tmp_path, url=url)
        with pytest.raises(StoreError, match="not trusted"):
            find(tmp_path, url=url.upper())
        with pytest.raises(StoreError, match="ca_file cannot be read"):
            find(tmp_path, url=url, ca_file="missing.pem")


@pytest.mark.parametrize(
    "wrong",
    [
        {"url": "127.0.0.1:9200"},
        {"url": "http://ann:pw@127.0.0.1"},
        {"index": "notes,-old"},
        {"index": "remote:notes"},
        {"index": "_all"},
        {"user": "ann"},
        {"user": "ann", "password": "pw", "api_key": "key"},
    ],
)
def test_an_ambiguous_block_is_refused(wrong):
    with pytest.raises(ValidationError):
        OpenSearchSettings(**BLOCK | wrong)
