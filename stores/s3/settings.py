import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from stores.aws import AwsSettings
from stores.contract import StoreError
from stores.layout_store import LayoutSettings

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
    def propose(cls, address: str, base: Path) -> list[dict[str, Any]]:
        if not (found := _ADDRESS.fullmatch(address)):
            raise StoreError("the address must be s3://BUCKET or https://HOST/BUCKET")
        place = {name: value for name, value in found.groupdict().items() if value}
        return [{**place, "layout": layout} for layout in cls._guess_layouts(place, base, "/")]
