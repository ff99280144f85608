"""Makes the ways of typing a letter compare equal."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f]")
_PIECE = 256  # normalising takes quadratic time on a long run of combining marks


def without_accents(text: str) -> str:
    pieces = (text[at : at + _PIECE] for at in range(0, len(text), _PIECE))
    return _ACCENTS.sub("", "".join(unicodedata.normalize("NFKD", piece) for piece in pieces))
