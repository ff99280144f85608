"""Clients for AWS and its look-alikes, which ask no metadata service unless the operator allows."""

from typing import Any

from stores import deadline
from stores.section import Section, Text

_METADATA_PROVIDERS = ("container-role", "iam-role")
_ATTEMPTS = 3  # which share the deadline


class AwsSettings(Section):
    endpoint_url: Text | None = None
    region: Text | None = None
    profile: Text | None = None
    instance_metadata: bool = False  # credentials may come from the instance's or container's role


def client(service: str, settings: AwsSettings) -> Any:
    """A boto3 client with credentials from boto3's usual chain. Raises botocore's errors."""
    import boto3
    import botocore.session
    from botocore.config import Config

    core = botocore.session.Session()
    session = boto3.Session(
        botocore_session=core, region_name=settings.region, profile_name=settings.profile
    )
    if not settings.instance_metadata:
        core.set_config_variable("defaults_mode", "legacy")  # "auto" asks for the instance's region
        for name in _METADATA_PROVIDERS:
            # Silenced and not removed, since a profile's credential_source reaches them too.
            core.get_component("credential_provider").get_provider(name).load = lambda: None
    seconds = deadline.seconds() / _ATTEMPTS
    limits = Config(
        connect_timeout=min(seconds, 5),
        read_timeout=seconds,
        retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
    )
    return session.client(service, endpoint_url=settings.endpoint_url, config=limits)  # type: ignore[call-overload]
