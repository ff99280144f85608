"""Rule patterns, in RE2. One search takes time in proportion to the text's length times the
pattern's size. A search for every match may read the rest of the text for each, as `a(.*z)?` does.
"""

import re
import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any

import re2
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

MAX_PATTERN_CHARACTERS = 1000
MAX_STEPS = 2000
SECONDS_FOR_A_TEXT, SECONDS_FOR_A_MATCH = 0.25, 20e-6  # of the processor
# A class of characters is one step, however many bytes it takes to spell.
_CLASS = re.compile(
    r"\\Q.*?(?:\\E|\Z)|(\\[pP](?:\{.*?\}|.)|\\[DSW]|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\.)|\\."
)


class TooCostlyError(Exception):
    """The patterns have used up their time for one text."""


class Budget:
    """What a tenant's patterns may spend on one text."""

    def __init__(self) -> None:
        self._left = SECONDS_FOR_A_TEXT

    def spans(self, pattern: str, text: str) -> Iterator[tuple[int, int]]:
        matches = compiled(pattern).finditer(text)
        while self._left > 0:
            started, match = time.thread_time(), next(matches, None)
            self._left -= time.thread_time() - started
            if match is None:
                return
            self._left += SECONDS_FOR_A_MATCH
            yield match.span()
        raise TooCostlyError


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False  # it would print the pattern
    return re2.compile(pattern, options)


def steps_of(pattern: str) -> int:
    """About how many characters it has, with its repetitions written out."""
    return int(compiled(_CLASS.sub(lambda part: "0" if part[1] else part[0], pattern)).programsize)


def _usable(pattern: str) -> str:
    if re.search(r"[\x00-\x1f]", pattern):
        raise ValueError("holds a control character; in YAML, put a pattern in single quotes")
    if "\\C" in re.findall(r"\\.", pattern):
        raise ValueError("uses \\C, which can match half a character")
    try:
        matches = [compiled(pattern).search(text) for text in ("", "a")]
    except (re2.error, UnicodeError) as error:
        cause = error.args[0].decode() if isinstance(error.args[0], bytes) else "not valid text"
        raise ValueError(f"is not valid RE2 ({cause.partition(':')[0]})") from None
    if any(match and not match[0] for match in matches):
        raise ValueError("matches empty text")
    return pattern


Pattern = Annotated[str, Field(max_length=MAX_PATTERN_CHARACTERS), AfterValidator(_usable)]


class RuleData(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _few_unknown_keys(cls, data: object) -> object:
        """Each would become an error of its own, at a cost that the sender chooses."""
        if isinstance(data, dict) and len(data) > 2 * len(cls.model_fields) + 2:
            raise ValueError("has unknown keys")
        return data
