"""The meta.json of a local folder."""

import json
from pathlib import Path

from stores.contract import StoreError


def catalog(folder: Path) -> tuple[set[str], dict[str, str]]:
    """The collections, and where each alias leads."""
    try:
        meta = json.loads((folder / "meta.json").read_bytes())
        return set(meta["collections"]), dict(meta["aliases"])
    except FileNotFoundError:
        raise StoreError("there is no Qdrant folder at the configured path") from None
    except (ValueError, LookupError, TypeError):
        raise StoreError("the folder's meta.json is in a format that is not known") from None
