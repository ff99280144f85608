"""HashiCorp Vault's transit engine."""

import re
from base64 import b64decode, b64encode
from pathlib import Path
from typing import Any

from control.base.errors import invalid
from control.base.ids import new_id
from control.core.keys.cipher import Context, encode_context, key_unavailable
from control.core.keys.kms import Condition
from control.core.keys.remote import RemoteKms
from control.core.settings.keys import KmsSettings, VaultSettings

# The types that authenticate associated data, which is what binds the context.
_TYPES = {"aes128-gcm96", "aes256-gcm96", "chacha20-poly1305"}
_NAME = re.compile(r"\w([\w.-]*\w)?", re.ASCII)  # it becomes part of a URL


class VaultKms(RemoteKms):
    def __init__(self, name: str, limits: KmsSettings, settings: VaultSettings, base: Path) -> None:
        super().__init__(name, limits)
        self._settings = settings
        self._base = base

    def create_key(self) -> str:
        key_id = new_id("memwarden")
        self._transit("create_key", key_id, key_type="aes256-gcm96", derived=True)
        return key_id

    def adopt(self, key_id: str) -> str:
        key = self._transit("read_key", key_id) if _NAME.fullmatch(key_id) else None
        if key is None or key["type"] not in _TYPES:
            raise invalid("key_id: must name an AES-GCM or ChaCha20 transit key at that provider")
        return str(key["name"])

    def wrap(self, key_id: str, secret: bytes, context: Context) -> bytes:
        # Encrypting under the name of a deleted key would create a new one.
        if self.condition(key_id).state != "enabled":
            raise key_unavailable(f"The KMS key is missing at {self.name}.")
        plain = b64encode(secret).decode()
        sealed = self._transit("encrypt_data", key_id, plaintext=plain, **_bound(context))
        return str(sealed["ciphertext"]).encode()

    def unwrap(self, key_id: str, wrapped: bytes, context: Context) -> bytes:
        sealed = wrapped.decode(errors="replace")
        plain = self._transit("decrypt_data", key_id, ciphertext=sealed, **_bound(context))
        return b64decode(plain["plaintext"])

    def condition(self, key_id: str) -> Condition:
        return Condition("enabled" if self._transit("read_key", key_id) else "missing")

    def destroy(self, key_id: str) -> Condition:
        if self._transit("read_key", key_id):
            self._transit("update_key_configuration", key_id, deletion_allowed=True)
            self._transit("delete_key", key_id)
        return Condition("enabled" if self._transit("read_key", key_id) else "destroyed")

    def _transit(self, operation: str, key_id: str, **arguments: Any) -> Any:
        """The answer's data. Reading a key that does not exist gives None."""

        def call(vault: Any) -> Any:
            from hvac.exceptions import InvalidPath

            vault.token = self._token()
            send = getattr(vault.secrets.transit, operation)
            try:
                answer = send(key_id, mount_point=self._settings.mount, **arguments)
            except InvalidPath as error:
                # A mount that does not exist is a 404 too, but one that comes with a reason.
                if operation == "read_key" and error.json == {"errors": []}:
                    return None
                raise
            if isinstance(answer, dict):
                return answer["data"]
            if answer.status_code != 204:  # a redirect, or something other than Vault
                raise ConnectionError
            return None

        return self._ask(call)

    def _token(self) -> str:
        if token := self._settings.token:
            return token.get_secret_value().strip()
        return (self._base / str(self._settings.token_file)).read_text("utf-8-sig").strip()

    def _connect(self) -> Any:
        try:
            import hvac
        except ImportError:
            raise key_unavailable("Vault needs the extra: install memwarden[vault].") from None
        settings = self._settings
        return hvac.Client(
            str(settings.url).rstrip("/"),
            token="",  # or it would look for one in the home folder
            verify=str(self._base / settings.ca_file) if settings.ca_file else True,
            timeout=self._limits.timeout_seconds,
            allow_redirects=False,
            namespace=settings.namespace,
        )

    def _is_refusal(self, error: Exception) -> bool:
        from hvac import exceptions

        refusals = (exceptions.InvalidRequest, exceptions.Forbidden, exceptions.InvalidPath)
        return isinstance(error, refusals)


def _bound(context: Context) -> dict[str, str]:
    """Vault ignores `context` unless the key is a derived one, as a brought key may not be."""
    encoded = b64encode(encode_context(context)).decode()
    return {"context": encoded, "associated_data": encoded}
