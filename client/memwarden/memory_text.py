"""The edits and replies of Anthropic's memory tool, in the wording that its models expect."""

from collections import Counter
from collections.abc import Sequence

from memwarden.answers import Directory, FileRead, FileWritten
from memwarden.errors import MemoryToolError

_MOST_NAMED = 50  # occurrences of a string that is not unique
_REMOVED = {"secret_removed": "a secret", "pii_removed": "personal data"}


def replaced(text: str, path: str, old: str, new: str) -> str:
    first = text.find(old)
    if first < 0:
        raise MemoryToolError(
            f"No replacement was performed, old_str `{old}` did not appear verbatim in {path}."
        )
    numbers, at = [text.count("\n", 0, first) + 1], first
    while len(numbers) < _MOST_NAMED and (following := text.find(old, at + 1)) >= 0:
        numbers.append(numbers[-1] + text.count("\n", at, following))
        at = following
    if len(numbers) > 1:
        raise MemoryToolError(
            f"No replacement was performed. Multiple occurrences of old_str `{old}` in lines: "
            f"{', '.join(map(str, dict.fromkeys(numbers)))}. Please ensure it is unique"
        )
    return text.replace(old, new)


def inserted(text: str, after_line: int, new: str) -> str:
    lines = text.removesuffix("\n").split("\n") if text else []
    if not 0 <= after_line <= len(lines):
        raise MemoryToolError(
            f"Error: Invalid `insert_line` parameter: {after_line}. "
            f"It should be within the range of lines of the file: [0, {len(lines)}]"
        )
    lines.insert(after_line, new.removesuffix("\n"))
    return "\n".join(lines) + "\n"


def file_view(file: FileRead, view_range: Sequence[int] | None) -> str:
    first, last = view_range or (1, -1)
    count = file["text"].count("\n") + 1
    if first > count or (last != -1 and last < max(1, first)):
        raise MemoryToolError(
            f"Error: Invalid `view_range` parameter: [{first}, {last}]. "
            f"It should be within the range of lines of the file: [1, {count}]"
        )
    numbered = _numbered(file["text"], first, count if last == -1 else last)
    return f"Here's the content of {file['path']} with line numbers:\n{numbered}"


def snippet(before: str, after: str) -> str:
    pairs = enumerate(zip(before.split("\n"), after.split("\n"), strict=False), 1)
    line = next((n for n, (old, new) in pairs if old != new), before.count("\n") + 1)
    return (
        "The memory file has been edited. Here is the snippet showing the change "
        f"(with line numbers):\n{_numbered(after, line - 2, line + 2)}"
    )


def directory_view(directory: Directory) -> str:
    top, sizes = directory["path"], Counter[str]()
    for file in directory["files"]:
        names = file["path"].removeprefix(f"{top}/").split("/")
        for depth, name in enumerate(names[:2], 1):
            if name.startswith(".") or name == "node_modules":
                break
            sizes["/".join([top, *names[:depth]]) + "/" * (depth < len(names))] += file["size"]
    rows = [(top, sum(file["size"] for file in directory["files"])), *sorted(sizes.items())]
    return (
        f"Here're the files and directories up to 2 levels deep in {top}, excluding hidden items "
        "and node_modules:\n" + "\n".join(f"{_size(size)}\t{path}" for path, size in rows)
    )


def outcome(written: FileWritten, success: str) -> str:
    """The model must not believe that something was saved as it wrote it, unless it was."""
    if written["state"] != "active":
        raise MemoryToolError(
            f"Error: Nothing was changed at {written['path']}. The edit is quarantined until a "
            f"person has reviewed it ({', '.join(written['reasons'])}). Do not try another way."
        )
    if removed := [what for reason, what in _REMOVED.items() if reason in written["reasons"]]:
        return (
            f"{success}\nNote: the memory policy replaced {' and '.join(removed)} with a "
            "placeholder. That part was not saved."
        )
    return success


def _numbered(text: str, first: int, last: int) -> str:
    lines = enumerate(text.split("\n"), 1)
    return "\n".join(f"{number:>6}\t{line}" for number, line in lines if first <= number <= last)


def _size(size: int) -> str:
    unit, scale = ("M", 1 << 20) if size >= 1 << 20 else ("K", 1024) if size >= 1024 else ("B", 1)
    return f"{size / scale:.1f}".removesuffix(".0") + unit
