"""Masks what California forbids a business to disclose, even to the subject: 11 CCR 7024(d)."""

import re
from functools import lru_cache
from typing import Any

from control.privacy.exports.schemas import Copy
from policies.pii.context import Label
from policies.pii.detector import PiiDetector
from policies.secrets import find_secrets

_NUMBERS = {"US_SSN", "CREDIT_CARD", "IBAN_CODE"}
# These have no shape of their own, so only the words before them tell.
_ISSUED = Label(
    r"(?:passport|driv(?:er['\u2019]?s?|ing)[ _-]?licen[cs]e|dl|green[ _-]?card"
    r"|(?:state|national|government|military|medicare|medicaid)[ _-]?(?:id|identification)"
    r"|national[ _-]?insurance|alien[ _-]?registration)"
)
_CODE = re.compile(r"(?<![^\W_])(?:[A-Z]{1,3} |[A-Za-z]{1,7}-?)?\d[^\W_]*(?:[ -][A-Z]?\d[^\W_]*)*")
_SHORTEST_CODE = 6


def masked(copy: Copy) -> Copy:
    mask, document = _Mask(), copy.model_dump()
    document["identifiers"] = mask.within(document["identifiers"])
    records = [each for store in document["stores"] for each in store["records"] + store["copies"]]
    for each in [*document["memories"], *records]:
        each |= {name: mask.within(value) for name, value in each.items() if name != "revision"}
    return Copy.model_validate(document | {"withheld_numbers": mask.count})


class _Mask:
    def __init__(self) -> None:
        self._detector, self.count = PiiDetector(), 0
        self._found = lru_cache(1024)(self._find)  # most fields repeat from record to record

    def within(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self.within(inner, key) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.within(each, name) for each in value]
        if type(value) not in (str, int):
            return value
        # A field's name may be all that says what its value is.
        label = f"{name}: " if name else ""
        text, pieces, at = f"{label}{value}", [], len(label)
        for start, end, kind in sorted(self._found(text)):
            if end > at:
                pieces += [text[at:start], f"<{kind}>"]
                at = end
                self.count += 1
        return "".join([*pieces, text[at:]]) if pieces else value

    def _find(self, text: str) -> list[tuple[int, int, str]]:
        numbers = (each for each in self._detector.find(text) if each.type in _NUMBERS)
        return [
            *((each.start, each.end, each.type) for each in numbers),
            *((each.start, each.end, "SECRET") for each in find_secrets(text)),
            *(
                (*code.span(), "GOVERNMENT_ID")
                for code in _CODE.finditer(text)
                if len(code[0]) >= _SHORTEST_CODE and _ISSUED.precedes(text, code.start())
            ),
        ]
