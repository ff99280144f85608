"""Every KMS that the config declares. None is contacted until one of its keys is needed."""

from pathlib import Path

from control.keys.cipher import key_unavailable
from control.keys.kms import Kms, LocalKms
from control.keys.settings import KmsSettings
from control.keys.vault import VaultKms


class Providers:
    def __init__(self, settings: KmsSettings, base: Path, local_folder: Path) -> None:
        self.settings = settings
        declared: list[Kms] = [LocalKms(local_folder)]
        declared += [VaultKms(name, settings, each, base) for name, each in settings.vault.items()]
        if settings.aws:
            from control.keys.aws import AwsKms  # loads botocore

            declared += [AwsKms(name, settings, each) for name, each in settings.aws.items()]
        self._by_name = {kms.name: kms for kms in declared}

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def named(self, name: str) -> Kms:
        if name not in self:
            raise key_unavailable(f"A key is at the KMS {name}, which the config does not declare.")
        return self._by_name[name]
