"""What a walk has learnt of a person. It names people, so it is stored sealed."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import BaseModel

from stores.contract import Person


class Edge(NamedTuple):
    """A link leads from one name to another (see `stores.identifiers`)."""

    link: str
    source: str
    target: str


class Stop(BaseModel):
    """Why nothing may be deleted."""

    # shared: `name` is also, or only, another's. reused: the link has given that subject's number
    # to someone else since. down: the link cannot be read. size: there are too many ids.
    kind: Literal["shared", "reused", "down", "size"]
    link: str
    name: str = ""
    others: list[str] = []
    error: str = ""

    @property
    def needs_review(self) -> bool:
        return self.kind in ("shared", "reused")


class Trail(BaseModel):
    """It is stored, so a field that is added needs a default."""

    given: list[str] = []
    named: list[str] = []  # the subjects among those, as opposed to aliases that may be subjects
    # Someone has seen or approved who the subject is, so no later walk adds one by itself.
    is_settled: bool = False
    edges: list[Edge] = []  # they outlast the link's rows
    recalled: list[Edge] = []  # of earlier cases, and not reached yet
    aside: list[str] = []  # shared or excluded, and so left alone
    excluded: list[str] = []  # the values that an operator said are someone else's
    lacks: list[str] = []  # the types of which the links show that the person has no id
    unsure: dict[str, str] = {}  # by type, why they do not show that
    misread: list[str] = []  # the types among those whose link may read the wrong column
    placeholders: list[str] = []  # ids such as `default`, which a link gave and may be anyone's
    stops: list[Stop] = []

    @property
    def known(self) -> list[Edge]:
        """What a later case may recall. Until a walk has ended, `recalled` may be others' too."""
        ours = {each.target for each in self.edges} | set(self.named)
        return [*self.edges, *(each for each in self.recalled if each.target in ours)]


@dataclass(frozen=True)
class Followed(Person):
    trail: Trail = field(default_factory=Trail, compare=False)


def trail_of(person: Person) -> Trail:
    return person.trail if isinstance(person, Followed) else Trail()
