"""Rule patterns. They are RE2, which takes linear time whatever a tenant writes."""

import re
from functools import lru_cache
from typing import Annotated, Any

import re2
from pydantic import AfterValidator, Field

MAX_PATTERN_CHARACTERS = 1000


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False  # it would print the pattern
    return re2.compile(pattern, options)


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
