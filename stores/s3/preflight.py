"""What a bucket's configuration says about deletes, and about copies that outlive them."""

from botocore.exceptions import ClientError

from stores.contract import Check
from stores.s3.bucket import Bucket, Item, code_of

SERVICE_STORAGE = "the service's own storage, until it reclaims the space of deleted objects"
UNLISTED_UPLOADS = (
    "any unfinished uploads that MinIO does not list, which can be completed until they expire"
)


def doubts(bucket: Bucket) -> list[str]:
    doubt = (
        "MinIO lists only the unfinished uploads begun on one node since it started, so one of the"
        " subject's cannot be ruled out (see accept_unlisted_uploads)"
    )
    return [doubt] if bucket.loses_uploads else []


def unlisted(bucket: Bucket) -> list[str]:
    return [UNLISTED_UPLOADS] if bucket.loses_uploads else []


def replicas(bucket: Bucket) -> list[str]:
    found = bucket.configuration("get_bucket_replication")
    if found is None:
        return ["any replica of the bucket, whose replication rules could not be read"]
    rules = found.get("ReplicationConfiguration", {}).get("Rules", [])
    names = sorted({rule["Destination"]["Bucket"].rpartition(":")[2] for rule in rules})
    return [f"the replica bucket {name}, unless it is attached too" for name in names]


def logs(bucket: Bucket) -> list[str]:
    enabled = (bucket.configuration("get_bucket_logging") or {}).get("LoggingEnabled")
    return [f"the access logs in {enabled['TargetBucket']}, which hold keys"] if enabled else []


def checks(bucket: Bucket, prefixes: list[str]) -> list[Check]:
    copies = replicas(bucket)
    kept = "; ".join([SERVICE_STORAGE, *logs(bucket)])
    return [
        _delete(bucket, prefixes),
        Check("purge", "warning", f"The best verdict is deleted: bytes may remain in {kept}."),
        _versions(bucket),
        Check("replicas", "warning", f"Deletes do not reach {'; '.join(copies)}.")
        if copies
        else Check("replicas", "ok", "The bucket has no replication rule."),
        _locks(bucket),
        *(Check("uploads", "warning", f"Deletes miss {each}.") for each in unlisted(bucket)),
    ]


def _delete(bucket: Bucket, prefixes: list[str]) -> Check:
    # Deleting a version that does not exist changes nothing, yet needs the permission.
    try:
        refusals = bucket.remove([Item(f"{each}trial", "version", "null") for each in prefixes])
    except ClientError as error:
        refusals = [code_of(error)]
    if refusals:
        return Check("delete", "failed", f"A trial delete was answered with {refusals[0]}.")
    return Check("delete", "ok", "Versions can be deleted.")


def _versions(bucket: Bucket) -> Check:
    try:
        next(bucket.versions(""), None)
        next(bucket.uploads(), None)
    except ClientError as error:
        detail = f"{error.operation_name} was answered with {code_of(error)}."
        return Check("versions", "failed", detail)
    versioning = bucket.configuration("get_bucket_versioning") or {}
    if versioning.get("MFADelete") == "Enabled":
        return Check("versions", "failed", "MFA Delete is on, so no version can be deleted.")
    suspended = ", those from before versioning was suspended too"
    more = suspended if versioning.get("Status") == "Suspended" else ""
    return Check("versions", "ok", f"An erasure deletes every version{more}.")


def _locks(bucket: Bucket) -> Check:
    found = bucket.configuration("get_object_lock_configuration")
    if found is None:
        return Check("locks", "warning", "Whether Object Lock is on could not be read.")
    if found:
        return Check("locks", "warning", "Object Lock is on. A locked version is kept, as held.")
    return Check("locks", "ok", "Object Lock is off.")
