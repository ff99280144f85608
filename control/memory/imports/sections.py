"""Reads entries from Markdown: one for each section that has a body."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from control.memory.imports.entry import ImportEntry

MAX_CHARACTERS = 2_000_000
MAX_NESTING = 40  # a list takes two levels
MAX_HEADING_BYTES = 150  # in a key, so that six levels fit
TOP = "(top)"  # the key of what comes before any heading

# Without a first `name:` line, the dashes are rules and what lies between them is text.
_FRONT_MATTER = re.compile(
    r"\n*+---\n(?:#.*\n|\n)*+[\w\"'][^\n:]*+:(?=\s)(?s:.*?)\n(?:---|\.\.\.)(?=\n|$)"
)


class _Headings(list[Token]):
    """Keeps only the outermost headings and their text: all tokens would take gigabytes."""

    def append(self, token: Token) -> None:
        if token.level > MAX_NESTING:  # past its limit the parser skips the rest of the file
            raise ValueError("The file's lists are nested too deep.")
        is_heading = token.type == "heading_open" and token.level == 0
        if is_heading or (self and self[-1].type == "heading_open"):
            super().append(token)


def _quoted_line(state: StateBlock, line: int, _end: int, silent: bool) -> bool:
    """Skips a line of a quotation. The parser's own rule can take quadratic time."""
    is_quoted = state.src.startswith(">", state.bMarks[line] + state.tShift[line])
    if is_quoted and not silent:
        state.line = line + 1
    return is_quoted


# Link definitions are only body text here.
_PARSER = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING + 2}).disable("reference")
_PARSER.block.ruler.at("blockquote", _quoted_line, {"alt": ["paragraph", "list"]})


def markdown_entries(text: str) -> Iterator[ImportEntry]:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"The file has more than {MAX_CHARACTERS:,} characters. Split it.")
    text = "\n".join(line.rstrip() for line in text.split("\n"))
    if front_matter := _FRONT_MATTER.match(text):
        text = "\n" * front_matter[0].count("\n") + text[front_matter.end() :]
    tokens = _Headings()
    _PARSER.block.parse(text, _PARSER, {}, tokens)
    return _sections(text.split("\n"), tokens)


def _sections(lines: list[str], tokens: list[Token]) -> Iterator[ImportEntry]:
    spans = [*(heading.map or [0, 0] for heading in tokens[::2]), [len(lines)]]
    if body := _body(lines[: spans[0][0]]):
        first = next(number for number, line in enumerate(lines, 1) if line)
        yield ImportEntry(f"line {first}", {"text": body, "key": TOP})
    uses = Counter([TOP])
    path: list[tuple[str, str]] = []  # the tag and the key of each open section
    for n, (heading, inline) in enumerate(zip(tokens[::2], tokens[1::2], strict=True)):
        title = " ".join(inline.content.split())
        while path and path[-1][0] >= heading.tag:
            path.pop()
        key = _unique((f"{path[-1][1]} > " if path else "") + _short(title or "(untitled)"), uses)
        path.append((heading.tag, key))
        start, end = spans[n]
        if body := _body(lines[end : spans[n + 1][0]]):
            yield ImportEntry(
                f"line {start + 1}", {"text": f"{title}\n\n{body}".lstrip("\n"), "key": key}
            )


def _body(lines: list[str]) -> str:
    body = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")
    return body if body.strip("-*_ \n") else ""  # a rule between sections says nothing


def _short(title: str) -> str:
    encoded = title.encode(errors="surrogatepass")
    if len(encoded) <= MAX_HEADING_BYTES:
        return title
    start = encoded[: MAX_HEADING_BYTES - 17].decode(errors="ignore")
    return f"{start}~{hashlib.sha256(encoded).hexdigest()[:16]}"


def _unique(wanted: str, uses: Counter[str]) -> str:
    key = wanted
    while uses[key]:
        uses[wanted] += 1
        key = f"{wanted} ({uses[wanted]})"
    uses[key] = 1
    return key
