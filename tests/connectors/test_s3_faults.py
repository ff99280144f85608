"""The kind `s3` on moto, for what SeaweedFS lacks and for replies that go wrong."""

from types import SimpleNamespace

import pytest
from moto.server import ThreadedMotoServer
from pydantic import ValidationError

from stores import aws
from stores.contract import StoreError
from stores.s3.settings import S3Settings
from tests.connectors.conformance import AnyStore, summary
from tests.connectors.test_s3 import HIS, NOTES, preflight
from tests.support.s3 import S3Bucket
from tests.support.world import TENANT


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def store(endpoint):
    return S3Bucket(endpoint).fill(NOTES)


@pytest.fixture
def on(monkeypatch):
    """Hooks an event of the connector's client, and not of the test's own."""
    hooks, real = [], aws.client

    def client(*arguments):
        made = real(*arguments)
        for hook in hooks:
            made.meta.events.register(*hook)
        return made

    monkeypatch.setattr(aws, "client", client)
    return lambda event, handler: hooks.append((event, handler))


def answer(status, **parsed):
    return lambda **_: (SimpleNamespace(status_code=status), parsed)


def refuse(status, code):
    return answer(status, Error={"Code": code, "Message": "acme/alice/1.md"})


@pytest.mark.slow
class TestConformance(AnyStore):
    @pytest.fixture
    def store(self, endpoint):
        return S3Bucket(endpoint)


@pytest.mark.slow
def test_an_error_for_one_key_inside_a_200_is_remaining(store, erase, on):
    error = {"Key": "acme/alice/1.md", "Code": "InternalError", "Message": "acme/alice/1.md"}
    on(
        "before-parameter-build.s3.DeleteObjects",
        lambda params, **_: params["Delete"]["Objects"].pop(0),
    )
    on("after-call.s3.DeleteObjects", lambda parsed, **_: parsed.update(Errors=[error]))
    verdict = erase(store.config(), "alice")
    assert summary(verdict) == ("remaining", 3, 1)
    assert "InternalError for 1" in verdict["detail"]
    assert "alice" not in verdict["detail"]


def test_what_a_listing_hides_after_an_idle_delete_is_found_by_id(store, erase, on):
    deleted = []
    store.begin_upload("acme/alice/recording")

    def hide(parsed, **_):
        if deleted:
            parsed.update(Versions=[], Uploads=[])

    on("before-call.s3.DeleteObjects", lambda **_: deleted.append(1) or answer(200)())
    on("before-call.s3.AbortMultipartUpload", answer(204))
    on("after-call.s3.ListObjectVersions", hide)
    on("after-call.s3.ListMultipartUploads", hide)
    assert summary(erase(store.config(), "alice")) == ("remaining", 4, 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("request_", "reply", "cause"),
    [
        ("ListObjectVersions", answer(200), "listing of versions lacks"),
        ("ListObjectVersions", refuse(501, "NotImplemented"), "NotImplemented"),
        ("ListMultipartUploads", refuse(403, "AccessDenied"), "ListMultipartUploads"),
        ("HeadObject", refuse(404, "404"), "read by id misses"),
        ("HeadObject", refuse(403, "403"), "read by id was refused"),
    ],
)
def test_a_reader_that_cannot_see_is_unchecked(store, erase, on, request_, reply, cause):
    on(f"before-call.s3.{request_}", reply)
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], cause in verdict["detail"]) == ("unchecked", True)
    assert "alice" not in verdict["detail"]


def test_uploads_are_paged(store, erase, on):
    for number in range(2):
        store.begin_upload(f"acme/alice/{number}")

    def one_a_page(parsed, context, **_):
        uploads = [u for u in parsed.get("Uploads", []) if u["Key"] > context["after"]]
        parsed.update(Uploads=uploads[:1], IsTruncated=len(uploads) > 1)
        if uploads:
            parsed.update(
                NextKeyMarker=uploads[0]["Key"], NextUploadIdMarker=uploads[0]["UploadId"]
            )

    on(
        "before-parameter-build.s3.ListMultipartUploads",
        lambda params, context, **_: context.update(after=params.get("KeyMarker", "")),
    )
    on("after-call.s3.ListMultipartUploads", one_a_page)
    assert summary(erase(store.config(), "alice")) == ("deleted", 5, 0)
    assert len(store.entries()) == 3


def test_replicas_and_access_logs_are_named(store, erase, on):
    rule = {"Status": "Enabled", "Prefix": "", "Destination": {"Bucket": "arn:aws:s3:::notes-eu"}}
    role = "arn:aws:iam::123456789012:role/replication"
    store.ask("put_bucket_replication", ReplicationConfiguration={"Role": role, "Rules": [rule]})
    on("before-call.s3.GetBucketLogging", answer(200, LoggingEnabled={"TargetBucket": "logs"}))
    detail = erase(store.config(), "alice")["detail"]
    assert ("replica bucket notes-eu" in detail, "access logs in logs" in detail) == (True, True)
    assert (preflight(store)["replicas"], store.contents()) == ("warning", HIS)


def test_a_preflight_reports_mfa_delete_and_what_it_may_not_read(store, on):
    assert preflight(store) == {
        "purge": "warning",
        **dict.fromkeys(["delete", "versions", "replicas", "locks"], "ok"),
    }
    on("before-call.s3.GetBucketVersioning", answer(200, Status="Enabled", MFADelete="Enabled"))
    for request in ("GetBucketReplication", "GetObjectLockConfiguration"):
        on(f"before-call.s3.{request}", refuse(403, "AccessDenied"))
    found = preflight(store)
    assert (found["versions"], found["replicas"], found["locks"]) == (
        "failed",
        "warning",
        "warning",
    )


def test_an_object_that_is_her_prefix_without_the_slash_is_noticed(store, erase):
    store.put("acme/alice")
    assert summary(erase(store.config(), "alice")) == ("remaining", 3, 1)
    assert "acme/alice" in store.entries()


def test_a_bucket_is_named_without_a_prefix_and_an_address_without_a_password():
    with pytest.raises(ValidationError, match="bare name"):
        S3Settings(kind="s3", bucket="s3://notes/x", layout="{subject}/", tenants=[TENANT])
    with pytest.raises(StoreError, match="must be s3://BUCKET"):
        S3Settings.propose("http://user:password@127.0.0.1/notes", None)


def test_a_whole_name_takes_no_object_that_starts_with_it(store, erase):
    for key in ("flat/al.md", "flat/al.mdx", "flat/al2.md"):
        store.put(key)
    verdict = erase(store.config(layout="flat/{subject}.md"), "al")
    assert (verdict["found"], [hit["place"] for hit in verdict["hits"]]) == (1, ["flat/al.mdx"])
    assert {"flat/al.mdx", "flat/al2.md"} == {e for e in store.entries() if e.startswith("flat")}
