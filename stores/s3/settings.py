import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from stores.aws import AwsSettings
from stores.contract import Store, StoreError
from stores.layout import Layout
from stores.layout_guess import guess_layouts
from stores.layout_settings import LayoutSettings

_BUCKET = r"[A-Za-z0-9._-]+"
_ADDRESS = re.compile(
    rf"(?:s3://|(?P<endpoint_url>https?://[^/@\s]+)/)?(?P<bucket>{_BUCKET})/?", re.IGNORECASE
)


def _bucket(name: str) -> str:
    if not (re.fullmatch(_BUCKET, name) or name.startswith("arn:")):
        raise ValueError("must be a bucket's bare name; a prefix belongs in the layout")
    return name


class S3Settings(LayoutSettings, AwsSettings):
    bucket: Annotated[str, AfterValidator(_bucket)]
    accept_unlisted_uploads: bool = False

    def connector(self, base: Path) -> Store:
        from stores.s3.store import S3Store

        return S3Store(
            self,
            self.bucket,
            self.parsed_layout,
            self.tenants,
            accepts_unlisted=self.accept_unlisted_uploads,
        )

    @classmethod
    def propose(cls, address: str, base: Path) -> list[dict[str, Any]]:
        from stores.s3.store import S3Store

        if not (found := _ADDRESS.fullmatch(address)):
            raise StoreError("the address must be s3://BUCKET or https://HOST/BUCKET")
        access = AwsSettings(endpoint_url=found["endpoint_url"])
        store = S3Store(access, found["bucket"], Layout("{subject}/"), [])
        with store.session():
            layouts = guess_layouts(store.keys(), "/")
        place = {name: value for name, value in found.groupdict().items() if value}
        return [{**place, "layout": layout} for layout in layouts]
