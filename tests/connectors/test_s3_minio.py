"""The kind `s3` on MinIO, which forgets its list of unfinished uploads when it restarts."""

import pytest

from stores import aws
from tests.connectors.conformance import summary
from tests.connectors.test_s3 import HIS, NOTES, preflight
from tests.support.s3 import Minio, S3Bucket
from tests.support.world import TENANT, by_store, open_world

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("minio")]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as started:
        yield started


@pytest.fixture
def store(server):
    return S3Bucket(server.endpoint).fill(NOTES)


def has_upload(store, key):
    return bool(store.ask("list_multipart_uploads", Prefix=key).get("Uploads"))


def lose_track_of(server, store, *keys):
    for key in keys:
        store.begin_upload(key)
    server.restart()
    assert store.listed("list_multipart_uploads", "Uploads") == []
    assert all(has_upload(store, key) for key in keys)


def is_unchecked(verdict):
    return verdict["state"] == "unchecked" and "unfinished uploads" in verdict["detail"]


def test_an_upload_to_an_unknown_key_cannot_be_ruled_out(server, store, erase, tmp_path):
    lose_track_of(server, store, "acme/alice/recording")
    assert is_unchecked(erase(store.config(), "alice"))
    assert store.contents() == HIS
    with open_world(tmp_path, {"store": store.config()}) as world:
        erasure = world.admin.offboard(TENANT, confirm=TENANT)
        world.local.run_jobs()
        assert is_unchecked(by_store(world.admin.erasure(TENANT, erasure["id"]))["store"])
    assert (store.contents(), has_upload(store, "acme/alice/recording")) == ([], True)


def test_uploads_to_known_keys_are_aborted_and_the_rest_is_named(server, store, erase):
    store.ask("delete_object", Key="acme/alice/3.md")
    keys = ["acme/alice/1.md", "acme/alice/3.md", "acme/bob/2.md"]
    lose_track_of(server, store, *keys)
    for key in ("acme/alice/1.md", "acme/alice/recording"):  # these it lists
        store.begin_upload(key)
    verdict = erase(store.config(accept_unlisted_uploads=True), "alice")
    assert summary(verdict) == ("deleted", 8, 0)
    assert "unfinished uploads" in verdict["detail"]
    left = [key for key in (*keys, "acme/alice/recording") if has_upload(store, key)]
    assert (left, store.contents()) == (["acme/bob/2.md"], HIS)
    assert preflight(store)["uploads"] == "warning"


def test_minio_is_known_behind_a_proxy_that_renames_it(store, erase, monkeypatch):
    def rename(parsed, **_):
        parsed["ResponseMetadata"]["HTTPHeaders"]["server"] = "nginx"

    def client(*arguments):
        (made := real(*arguments)).meta.events.register("after-call.s3", rename)
        return made

    real = aws.client
    monkeypatch.setattr(aws, "client", client)
    assert is_unchecked(erase(store.config(), "alice"))
