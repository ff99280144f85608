import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from botocore.exceptions import BotoCoreError

from stores.aws import AwsSettings, client

ROLE = "role_arn = arn:aws:iam::123456789012:role/app\ncredential_source = "


@pytest.fixture
def asked(monkeypatch, tmp_path):
    """The requests that reached a stand-in for both metadata services, which has no credentials."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            requests.append(self.path)
            self.send_response(200 if self.path == "/container" else 404)
            self.end_headers()
            self.wfile.write(json.dumps({}).encode())

        do_GET = do_PUT = answer  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", url)
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
        monkeypatch.setenv("BOTO_CONFIG", str(tmp_path / "boto"))
        for name in ("AWS_EC2_METADATA_DISABLED", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.delenv(name)
        yield requests, url
        server.shutdown()


@pytest.mark.parametrize(
    ("profile", "in_container"),
    [
        ("", False),
        ("", True),
        (ROLE + "Ec2InstanceMetadata", False),
        (ROLE + "EcsContainer", True),
        ("defaults_mode = auto\naws_access_key_id = a\naws_secret_access_key = b", False),
    ],
)
def test_a_metadata_service_is_asked_only_if_allowed(
    asked, tmp_path, monkeypatch, profile, in_container
):
    requests, url = asked
    (tmp_path / "config").write_text(f"[default]\n{profile}\n")
    if in_container:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{url}/container")
    for allowed in (False, True):
        with suppress(BotoCoreError, KeyError):
            client("kms", AwsSettings(region="eu-west-1", instance_metadata=allowed))
        assert bool(requests) is allowed


def test_a_profile_a_region_and_an_endpoint_are_used(asked, tmp_path):
    (tmp_path / "credentials").write_text(
        "[erasure]\naws_access_key_id = ERASER\naws_secret_access_key = secret"
    )
    settings = AwsSettings(endpoint_url=asked[1], region="eu-west-1", profile="erasure")
    signed = client("s3", settings).generate_presigned_url("list_buckets")
    assert signed.startswith(asked[1])
    assert "ERASER" in signed
