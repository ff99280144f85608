"""Bounds JSON by its number of values, which is what parsing and checking it cost."""

from control.base.errors import Problem

MAX_VALUES = 500_000
_BEFORE_A_VALUE = b",[{"
_NEITHER_MARK_NOR_QUOTE = bytes(set(range(256)) - {*_BEFORE_A_VALUE, ord('"')})


def require_few_values(*documents: bytes) -> None:
    """Of all of them together. It parses nothing, so a refusal costs little."""
    is_many = sum(map(_marks, documents)) > MAX_VALUES
    if is_many and sum(_marks(_without_strings(each)) for each in documents) > MAX_VALUES:
        detail = f"The JSON holds more than the limit of {MAX_VALUES:,} values. Send it in parts."
        raise Problem(413, "body_too_large", detail)


def _marks(document: bytes) -> int:
    return sum(map(document.count, _BEFORE_A_VALUE))


def _without_strings(document: bytes) -> bytes:
    if b"\0" in document:  # UTF-16 or UTF-32, in which any character may hold a quote's byte
        return document
    unescaped = document.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(None, _NEITHER_MARK_NOR_QUOTE).replace(b'""', b"")
    if marks.count(b'"') > 2 * MAX_VALUES + 2:  # a mark lies between any two of these strings
        return marks
    return b"".join(marks.split(b'"')[::2])
