"""A path is only ever a name in the ledger. It is still kept to what no file system, proxy or
decoder could read as a way out of the root, since exports and applications may use it as one."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator

from control.base.inputs import Identifier

ROOT = "/memories"
MAX_DEPTH = 32

_ESCAPED = re.compile(
    r"%(2[ef5]|5c|[01][0-9a-f]|[c-f][0-9a-f]%[89a-f]|u[0-9a-f]{4})", re.IGNORECASE
)
_INVISIBLE = {"Cc", "Cf", "Zl", "Zp"}


def canonical(path: str) -> str:
    if path != ROOT and not path.startswith(f"{ROOT}/"):
        raise ValueError(f"must be {ROOT}, or start with {ROOT}/")
    names = [
        name for name in unicodedata.normalize("NFC", path).split("/") if name not in ("", ".")
    ]
    if len(names) > MAX_DEPTH:
        raise ValueError(f"must be at most {MAX_DEPTH} deep")
    for name in names:
        folded = unicodedata.normalize("NFKC", name)
        if not folded.strip(". ") or "/" in folded or "\\" in folded or _ESCAPED.search(folded):
            raise ValueError("must not hold .., a backslash, or an encoding of a separator or dot")
        if any(unicodedata.category(character) in _INVISIBLE for character in name):
            raise ValueError("must not hold a control or invisible character")
    return "/" + "/".join(names)


def folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


Path = Annotated[Identifier, AfterValidator(canonical)]
