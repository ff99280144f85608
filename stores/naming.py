"""How an application names what is one person's: a bank, a tag or a namespace."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator

SUBJECT = "{subject}"


def _holds_the_subject(template: str) -> str:
    if template.count(SUBJECT) != 1:
        raise ValueError(f"must hold {SUBJECT} once")
    return template


Template = Annotated[str, AfterValidator(_holds_the_subject)]


def as_words(subjects: Iterable[str]) -> re.Pattern[str]:
    """Finds any of them where no letter or digit adjoins it."""
    either = "|".join(map(re.escape, subjects)) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:{either})(?![^\W_])")


@dataclass(frozen=True)
class Naming:
    template: str  # as in user-{subject}
    noun: str

    def names(self, subjects: Iterable[str]) -> list[str]:
        return [self.template.replace(SUBJECT, each) for each in subjects]

    def subject_in(self, name: str) -> str | None:
        start, _, end = self.template.partition(SUBJECT)
        fits = name.startswith(start) and name.endswith(end) and len(name) > len(start + end)
        return name[len(start) : len(name) - len(end)] if fits else None

    def subjects_in(self, names: Iterable[str]) -> set[str]:
        return set(filter(None, map(self.subject_in, names)))

    def blindness(self, names: Collection[str], subjects: Iterable[str]) -> list[str]:
        """She was not found. Given every name in the store, why that may prove nothing."""
        strays = [each for each in names if self.subject_in(each) is None]
        if names and len(strays) == len(names):
            return [f"no {self.noun} fits the mapping"]
        if any(map(as_words(subjects).search, strays)):
            return [f"a {self.noun} that does not fit the mapping is named after the subject"]
        return []
