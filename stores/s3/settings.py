import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from stores.addresses import quick
from stores.aws import AwsSettings
from stores.contract import StoreError
from stores.json_api import greeting
from stores.layout_store import LayoutSettings
from stores.settings import Proposal, Skipped

_BUCKET = r"[A-Za-z0-9._-]+"
_ADDRESS = re.compile(
    rf"(?:s3://|(?P<endpoint_url>https?://[^/@\s]+)/)?(?P<bucket>{_BUCKET})/?", re.IGNORECASE
)


def _bucket(name: str) -> str:
    if not (re.fullmatch(_BUCKET, name) or name.startswith("arn:")):
        raise ValueError("must be a bucket's bare name; a prefix belongs in the layout")
    return name


class S3Settings(LayoutSettings, AwsSettings):
    factory = "stores.s3.store:S3Store"

    bucket: Annotated[str, AfterValidator(_bucket)]
    accept_unlisted_uploads: bool = False

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        if address.lower().startswith("s3://"):
            return True
        if not ((found := _ADDRESS.fullmatch(address)) and found["endpoint_url"]):
            return False
        return (
            "x-amz-request-id"
            in greeting(found["endpoint_url"], found["bucket"], location="").headers
        )

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        if not (found := _ADDRESS.fullmatch(address)):
            raise StoreError("the address must be s3://BUCKET or https://HOST/BUCKET")
        place = {name: value for name, value in found.groupdict().items() if value}
        layouts = cls._guess_layouts(place, base, "/")
        blocks: list[Proposal] = [{**place, "layout": layout} for layout in layouts]
        return blocks or [Skipped(place["bucket"], "no layout fits the names of its objects")]
