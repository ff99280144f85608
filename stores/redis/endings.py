"""A layout for an owner who has several keys, such as `chat:7` and `chat:7:messages`."""

from collections.abc import Sequence

from stores.contract import Person
from stores.layout import Layout


class WithEndings(Layout):
    """Unlike a prefix, it does not take the keys of the owner `7:a` for those of `7`."""

    def __init__(self, template: str, endings: Sequence[str]) -> None:
        super().__init__(template)
        if not self.is_whole:
            raise ValueError("endings: the layout must be a whole key")
        self._endings = sorted(endings, key=len, reverse=True)

    def _ending_of(self, key: str) -> str:
        return next((each for each in self._endings if key.endswith(each)), "")

    def place(self, tenant: str, subject: str) -> list[str]:
        parts = super().place(tenant, subject)
        if self._ending_of(self.separator.join(parts)):
            raise ValueError("the subject's key would be one of another owner's")
        return parts

    def prefixes(self, person: Person) -> tuple[list[str], list[str]]:
        keys, doubts = super().prefixes(person)
        return [key + ending for key in keys for ending in ("", *self._endings)], doubts

    def owner(self, key: str) -> tuple[str | None, str | None]:
        return super().owner(key.removesuffix(self._ending_of(key)))
