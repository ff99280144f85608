"""AWS KMS. Keys go by their ARN, since an alias can be pointed at another key."""

from typing import Any

from botocore.exceptions import ClientError

from control.base.errors import invalid
from control.core.keys.cipher import Context, encode_context, key_unavailable
from control.core.keys.kms import Condition
from control.core.keys.remote import RemoteKms
from control.core.settings.keys import AwsKmsSettings, KmsSettings
from stores import aws

_TAG = {"TagKey": "created-by", "TagValue": "memwarden"}


class AwsKms(RemoteKms):
    def __init__(self, name: str, limits: KmsSettings, settings: AwsKmsSettings) -> None:
        super().__init__(name, limits)
        self._settings = settings
        self.waiting_days = settings.waiting_days

    def create_key(self) -> str:
        made = self._ask(lambda kms: kms.create_key(Description="memwarden", Tags=[_TAG]))
        return str(made["KeyMetadata"]["Arn"])

    def adopt(self, key_id: str) -> str:
        key = self._describe(key_id)
        if not key or (key["KeyState"], key["KeySpec"]) != ("Enabled", "SYMMETRIC_DEFAULT"):
            raise invalid("key_id: must name an enabled symmetric encryption key at that provider")
        return str(key["Arn"])

    def wrap(self, key_id: str, secret: bytes, context: Context) -> bytes:
        use = self._use(key_id, context)
        return bytes(self._ask(lambda kms: kms.encrypt(Plaintext=secret, **use))["CiphertextBlob"])

    def unwrap(self, key_id: str, wrapped: bytes, context: Context) -> bytes:
        use = self._use(key_id, context)
        return bytes(self._ask(lambda kms: kms.decrypt(CiphertextBlob=wrapped, **use))["Plaintext"])

    def condition(self, key_id: str) -> Condition:
        key = self._describe(key_id)
        if key is None:
            return Condition("missing")
        if key["KeyState"] in {"PendingDeletion", "PendingReplicaDeletion"}:
            return Condition("pending_deletion", key.get("DeletionDate"))  # none until replicas go
        # Creating, PendingImport and Unavailable can all end with a key that works.
        return Condition("enabled" if key["KeyState"] in {"Enabled", "Updating"} else "disabled")

    def destroy(self, key_id: str) -> Condition:
        if self.condition(key_id).state in {"enabled", "disabled"}:
            order = {"KeyId": key_id, "PendingWindowInDays": self.waiting_days}
            answer = self._ask(lambda kms: kms.schedule_key_deletion(**order))
            return Condition("pending_deletion", answer.get("DeletionDate"))
        return self.condition(key_id)

    def set_enabled(self, key_id: str, enabled: bool) -> None:
        if self.condition(key_id).state == "pending_deletion":
            if enabled:
                raise key_unavailable("The KMS key is pending deletion. Cancel that at AWS first.")
            return
        self._ask(lambda kms: (kms.enable_key if enabled else kms.disable_key)(KeyId=key_id))

    def _use(self, key_id: str, context: Context) -> dict[str, Any]:
        # Some look-alikes go on decrypting with a key whose deletion is scheduled.
        if (state := self.condition(key_id).state) != "enabled":
            raise key_unavailable(f"The KMS key is {state.replace('_', ' ')} at {self.name}.")
        bound = {"memwarden": encode_context(context).decode()}
        return {"KeyId": key_id, "EncryptionContext": bound}

    def _describe(self, key_id: str) -> Any:
        def describe(kms: Any) -> Any:
            try:
                return kms.describe_key(KeyId=key_id)["KeyMetadata"]
            except kms.exceptions.NotFoundException:
                return None

        return self._ask(describe)

    def _connect(self) -> Any:
        return aws.client("kms", self._settings)

    def _is_refusal(self, error: Exception) -> bool:
        return (
            isinstance(error, ClientError)
            and error.response["ResponseMetadata"]["HTTPStatusCode"] < 500
            and error.response["Error"]["Code"] != "ThrottlingException"
        )
