"""The config's `[kms]` block. A KMS is declared here, and never through the API."""

from pathlib import Path
from typing import Self

from pydantic import Field, HttpUrl, SecretStr, model_validator

from control.base.inputs import Name
from stores.aws import AwsSettings
from stores.section import Section, Text

LOCAL = "local"


class AwsKmsSettings(AwsSettings):
    waiting_days: int = Field(7, ge=7, le=30)  # before AWS deletes a key


class VaultSettings(Section):
    url: HttpUrl
    token: SecretStr | None = None
    token_file: Path | None = None  # read for each call, so that Vault's agent can renew it
    mount: Text = "transit"
    namespace: Text | None = None
    ca_file: Path | None = None

    @model_validator(mode="after")
    def _has_one_token(self) -> Self:
        if (self.token is None) == (self.token_file is None):
            raise ValueError("give token or token_file, and not both")
        return self


class KmsSettings(Section):
    default: Name = LOCAL
    cache_seconds: float = Field(60, ge=0, le=900)
    timeout_seconds: float = Field(3, gt=0, le=120)
    pause_seconds: float = Field(15, ge=0, le=300)  # in which a KMS that was down is not asked
    aws: dict[Name, AwsKmsSettings] = Field(default_factory=dict)
    vault: dict[Name, VaultSettings] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_are_clear(self) -> Self:
        names = [LOCAL, *self.aws, *self.vault]
        if len(set(names)) < len(names):
            raise ValueError(f"each provider needs a name of its own, other than {LOCAL}")
        if self.default not in names:
            raise ValueError(f"default must be one of: {', '.join(names)}")
        return self
