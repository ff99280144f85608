"""Makes the ways of typing a letter compare equal."""

import re
import unicodedata
from typing import Literal

_ACCENTS = re.compile("[\u0300-\u036f]")
# Normalising takes quadratic time on a long run of combining marks. A piece ends at a space where
# it can, so that no letter is parted from its marks.
_IN_PIECES = re.compile(r"(?s).{1,256}(?:\s|\Z)|.{256}")


def without_accents(text: str) -> str:
    return _ACCENTS.sub("", _normalised("NFKD", _IN_PIECES.findall(text)))


def composed(text: str) -> str:
    return _normalised("NFC", _IN_PIECES.findall(text))


def _normalised(form: Literal["NFC", "NFKD"], pieces: list[str]) -> str:
    return "".join(unicodedata.normalize(form, piece) for piece in pieces)
