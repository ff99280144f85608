"""How an application names what is one person's: a bank, a tag or a namespace."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import AfterValidator

from stores.coverage import Coverage
from stores.pages import Entry, Page, Unread, pages_of

SUBJECT = "{subject}"


def _holds_the_subject(template: str) -> str:
    if template.count(SUBJECT) != 1:
        raise ValueError(f"must hold {SUBJECT} once")
    return template


Template = Annotated[str, AfterValidator(_holds_the_subject)]


@dataclass(frozen=True)
class Naming:
    template: str  # as in user-{subject}. Without the subject, the name of one that people share
    noun: str
    rivals: tuple["Naming", ...] = ()  # of other stores on the same site

    def names(self, subjects: Iterable[str]) -> list[str]:
        return [self.template.replace(SUBJECT, each) for each in subjects]

    def subject_in(self, name: str) -> str | None:
        start, is_personal, end = self.template.partition(SUBJECT)
        fits = name.startswith(start) and name.endswith(end) and len(name) > len(start + end)
        return name[len(start) : len(name) - len(end)] if is_personal and fits else None

    def subjects_in(self, names: Iterable[str]) -> set[str]:
        return set(filter(None, map(self.subject_in, names)))

    def blindness(self, names: Collection[str]) -> list[str]:
        """The subject was not found. Given every name in the store, why that may prove nothing."""
        is_blind = bool(names) and not self.subjects_in(names)
        return [f"no {self.noun} fits the mapping"] * is_blind

    def beside(self, neighbours: Iterable[Coverage], site: str) -> "Naming":
        named = (e for e in neighbours if isinstance(e, NamedCoverage) and e.site == site)
        rivals = (each for other in named for each in other.namings if each.noun == self.noun)
        return replace(self, rivals=tuple(rivals))

    def is_anothers(self, name: str) -> bool:
        """Where two templates fit, the one that spells out more is right."""
        return any(each._fit(name) > self._fit(name) for each in self.rivals)

    def entry(self, name: str) -> Entry:
        """A name for the cross-check. One that does not fit is searched as a file's name is."""
        if subject := self.subject_in(name):
            return Entry({}, subject, subject)
        return Entry({}, place=f"{self.noun}/{name}", name=name)

    def pages(self, names: Iterable[str]) -> Iterator[Page | Unread]:
        ours = (each for each in names if each != self.template and not self.is_anothers(each))
        return pages_of("object", self.noun, map(self.entry, ours), is_mapped=True)

    def _fit(self, name: str) -> int:
        fits = name == self.template or self.subject_in(name)
        return len(self.template.replace(SUBJECT, "")) if fits else -1


@dataclass(frozen=True)
class NamedCoverage(Coverage):
    """Of a store that shares its site with others of its kind, each with names of its own."""

    namings: tuple[Naming, ...] = ()
