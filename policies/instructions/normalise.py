"""Undoes the disguises of a text, and remembers where each character came from."""

import html
import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from policies.instructions.letters import plain

_DISGUISE = re.compile(
    r"""(?=[^ -%'-\[\]-~\n])(?:  # lets the search pass quickly over plain ASCII
      (?P<smuggled>[\U000e0020-\U000e007e]{8,})
    | (?P<line_end>\\{1,4}r\\{1,4}n|\r\n)
    | (?P<escape>\\{1,4}(?:[nrt"']|x[0-9a-f]{2}|U000[0-9a-f]{5}
        |u[dD][89abAB][0-9a-fA-F]{2}\\{1,4}u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}))
    | (?P<entity>&\#?\w{2,8};)
    | [^ -~\n]
    )""",
    re.VERBOSE | re.ASCII,
)


class Normalised(NamedTuple):
    """Case is kept here because it shows where sentences start. They are lower-cased once cut."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    def as_sent(self, start: int, end: int) -> tuple[int, int]:
        return self.starts[start], self.ends[end - 1]


def normalise(sent: str) -> Normalised:
    if sent.isascii() and sent.isprintable() and "\\" not in sent and "&" not in sent:
        return Normalised(sent, range(len(sent)), range(1, len(sent) + 1))
    pieces: list[str] = []
    starts: list[int] = []
    ends: list[int] = []

    def one_for_one(piece: str, start: int) -> None:
        pieces.append(piece)
        starts.extend(range(start, start + len(piece)))
        ends.extend(range(start + 1, start + len(piece) + 1))

    def stands_for(piece: str, start: int, end: int) -> None:
        pieces.append(piece)
        starts.extend([start] * len(piece))
        ends.extend([end] * len(piece))

    done = 0
    for match in _DISGUISE.finditer(sent):
        start, end = match.span()
        if start > done:
            one_for_one(sent[done:start], done)
        revealed = "".join(map(plain, _decoded(match)))
        if match.lastgroup == "smuggled":  # a message of its own, wherever it was put
            stands_for("\n\n", start, start)
            one_for_one(revealed, start)
            stands_for("\n\n", end, end)
        else:
            stands_for(revealed, start, end)
        done = end
    one_for_one(sent[done:], done)
    return Normalised("".join(pieces), starts, ends)


def _decoded(match: re.Match[str]) -> str:
    if match.lastgroup == "line_end":
        return "\n"
    if match.lastgroup == "entity":
        return html.unescape(match[0])
    if match.lastgroup != "escape":
        return match[0]
    code = re.sub(r"\\+", r"\\", match[0])[1:]  # JSON within JSON doubles the backslashes
    if code[0] in "xU":
        return chr(int(code[1:], 16))
    return code if code == "'" else str(json.loads(f'"\\{code}"'))
