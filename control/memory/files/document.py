"""A file's lines, each with who wrote it, and how that follows them through an edit. No I/O."""

import hashlib
from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from control.base.edits import Edit, bare, words_of
from control.base.lines import join, split
from control.core.revisions.blame import ITSELF, Blame, Mark, origins_of
from control.core.revisions.content import Content

# A model moves a line in two edits, so the writers of this many removed lines are remembered.
REMEMBERED = 64


class Line(NamedTuple):
    text: str
    mark: Mark

    @property
    def origins(self) -> set[int]:
        return origins_of(self.mark)

    @property
    def words(self) -> dict[int, set[str]]:
        if isinstance(self.mark, int):
            return {self.mark: words_of(self.text)}
        return {origin: set(words) for origin, words in self.mark.items()}


@dataclass(frozen=True)
class Document:
    path: str
    lines: list[Line] = field(default_factory=list)
    named_by: int = ITSELF
    removed: dict[str, list[int]] = field(default_factory=dict)
    deleted: bool = False

    @classmethod
    def of(cls, body: Content, number: int) -> Self:
        blame = body.blame
        assert blame is not None
        assert body.key is not None
        marks = (
            each or number if isinstance(each, int) else {k or number: v for k, v in each.items()}
            for each in blame.lines
        )
        lines = [Line(*each) for each in zip(split(body.text), marks, strict=True)]
        return cls(body.key, lines, blame.named_by or number, blame.removed, blame.deleted)

    @property
    def text(self) -> str:
        return text_of(self.lines)

    def blame(self, base: int | None) -> Blame:
        return Blame(
            base=base,
            named_by=self.named_by,
            lines=[line.mark for line in self.lines],
            removed=self.removed,
            deleted=self.deleted,
        )

    def shown(self, allowed: Set[int]) -> list[Line]:
        return [line for line in self.lines if line.origins <= allowed]

    def edited(self, text: str, allowed: Set[int]) -> Self:
        """`text` replaces what is shown. Hidden lines stay, for when their switch is lifted."""
        old, new = self.shown(allowed), split(text)
        edit = Edit([line.text for line in old], new)
        marks = {j: old[i].mark for i, j in edit.fate.items()}
        marks |= self._fresh_marks(old, edit, allowed)
        hidden, places, seen = defaultdict(list), edit.places(), 0
        for line in self.lines:
            if line.origins <= allowed:
                seen += 1
            else:
                hidden[places[seen]].append(line)
        lines = [each for j, own in enumerate(new) for each in (*hidden[j], Line(own, marks[j]))]
        lost = {_hash(old[i].text): sorted(old[i].origins) for i in edit.lost}
        removed = dict([*self.removed.items(), *lost.items()][-REMEMBERED:])
        return replace(self, lines=lines + hidden[len(new)], removed=removed, deleted=False)

    def _fresh_marks(self, old: list[Line], edit: Edit, allowed: Set[int]) -> dict[int, Mark]:
        """A line that repeats or rewords another answers to whoever wrote the words it kept."""
        sources = defaultdict(list)
        for i, rewordings in edit.rewordings().items():
            for j in rewordings:
                sources[j].append(old[i].words)
        twins = dict(zip(edit.old, old, strict=True))
        marks: dict[int, Mark] = {}
        for j in edit.fresh:
            words = words_of(edit.new[j])
            if twin := twins.get(edit.new[j]):
                sources[j].append(twin.words)
            elif earlier := self.removed.get(_hash(edit.new[j])):
                sources[j].append({origin: words for origin in earlier if origin in allowed})
            kept = defaultdict[int, set[str]](set)
            for origin, its_words in (each for source in sources[j] for each in source.items()):
                kept[origin] |= its_words & words
            # Taking a word out changes a line too, so an edit that adds none answers for them all.
            kept[ITSELF] = words.difference(*kept.values()) or words
            mark = {origin: sorted(each) for origin, each in kept.items() if each}
            marks[j] = mark if len(mark) > 1 else ITSELF
        return marks


def text_of(lines: list[Line]) -> str:
    texts = [line.text for line in lines]
    return join(texts, texts[0]) if texts else ""


def _hash(line: str) -> str:
    return hashlib.sha256(bare(line).encode()).hexdigest()[:12]
