"""What a revision of a file records besides its text. Revisions are named by their numbers."""

from pydantic import BaseModel

from control.base.lines import split

FILE_PREFIX = "file"  # of the id of a memory that is a file
ITSELF = 0  # so that the copy which a release makes answers for the same lines

# Who wrote a line: one revision, or several, each with those of its words that are still there.
Mark = int | dict[int, list[str]]


class Blame(BaseModel):
    base: int | None  # the revision that was edited
    named_by: int
    lines: list[Mark]
    removed: dict[str, list[int]]  # who wrote the lines that were last taken out, by their hashes
    deleted: bool

    @property
    def origins(self) -> set[int]:
        sole = {mark for mark in self.lines if isinstance(mark, int)}
        shared = (mark for mark in self.lines if not isinstance(mark, int))
        return sole.union([self.named_by], *shared, *self.removed.values())

    def own_lines(self, text: str) -> str:
        """Of the revision's text, what it wrote itself."""
        marked = zip(split(text), self.lines, strict=True)
        return "".join(line for line, mark in marked if ITSELF in origins_of(mark))


def origins_of(mark: Mark) -> set[int]:
    return {mark} if isinstance(mark, int) else set(mark)


def is_file(memory_id: str) -> bool:
    return memory_id.startswith(f"{FILE_PREFIX}_")
