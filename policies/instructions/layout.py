"""A second reading of a text, without the inline markup and line wraps that may split a phrase."""

import re

from policies.instructions.sentences import BLOCK_TAGS
from policies.redaction.reading import EditedText

_INLINE = re.compile(
    rf"</?(?!(?:{BLOCK_TAGS})\b)[a-z][a-z0-9:-]{{0,20}}(?:\s[^<>]{{0,300}})?/?>|<!--[^<>]{{0,80}}-->"
    r"|\*{1,3}(?=\w)|(?<=[\w:])\*{1,3}",
    re.IGNORECASE,
)
# A line was wrapped if it is long and no header, or if it ends in a word that needs another.
_WRAP = re.compile(
    r"(?:^(?![\w-]{1,30}: )[^\n]{31,}?[\w,]"
    r"|\b(?:to|the|an?|of|and|or|for|from|with|into|at|your|my|all))"
    r"(?=( ?\n(?:(?:> ?){1,4}|(?![a-z])))[\w$€£(](?!\d{0,2}[.)] ))",
    re.MULTILINE,
)


def without_layout(text: str) -> EditedText | None:
    """None if that would change nothing."""
    edits = []
    if "<" in text or "*" in text:
        edits += [(*match.span(), "") for match in _INLINE.finditer(text)]
    if "\n" in text:
        edits += [(*match.span(1), " ") for match in _WRAP.finditer(text)]
    if not edits:
        return None
    apart = []
    position = 0
    for edit in sorted(edits):
        if edit[0] >= position:  # a wrap may lie within a tag
            apart.append(edit)
            position = edit[1]
    return EditedText.of(text, apart)
