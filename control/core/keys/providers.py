"""Every KMS that the config declares. None is contacted until one of its keys is needed."""

from pathlib import Path

from control.core.keys.cipher import key_unavailable
from control.core.keys.kms import Kms, LocalKms
from control.core.keys.vault import VaultKms
from control.core.settings.keys import LOCAL, KmsSettings


class Providers:
    def __init__(
        self, settings: KmsSettings, base: Path, local_folder: Path, *, shared: bool
    ) -> None:
        """`shared` says that processes with other data folders may use the same key store."""
        self.settings = settings
        # Such a process must not put a key where no other finds it, nor report one destroyed.
        has_local = not shared or settings.default == LOCAL or local_folder.exists()
        declared: list[Kms] = [LocalKms(local_folder)] if has_local else []
        declared += [VaultKms(name, settings, each, base) for name, each in settings.vault.items()]
        if settings.aws:
            from control.core.keys.aws import AwsKms  # loads botocore

            declared += [AwsKms(name, settings, each) for name, each in settings.aws.items()]
        self._by_name = {kms.name: kms for kms in declared}

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def named(self, name: str) -> Kms:
        if name not in self:
            raise key_unavailable(f"A key is at the KMS {name}, which the config does not declare.")
        return self._by_name[name]
