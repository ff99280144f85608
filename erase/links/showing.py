"""A walk as an operator sees it, and a stop in words that name nobody."""

from collections.abc import Iterator

from pydantic import BaseModel, Field

from erase.crosscheck.hits import Hit, WayOut
from erase.crosscheck.ways_out import option
from erase.links.trail import Edge, Stop, Trail
from erase.reasons import Reason, Why
from stores.identifiers import SUBJECT, name_of, type_of, value_of


class WalkId(BaseModel):
    type: str
    value: str

    @property
    def name(self) -> str:
        return name_of(self.type, self.value)


class WalkStep(BaseModel):
    link: str
    source: WalkId
    target: WalkId


class Walk(BaseModel):
    """How the links lead from the ids given to the person's others."""

    given: list[WalkId]
    steps: list[WalkStep]
    set_aside: list[WalkId] = Field(description="Shared or excluded. Their records are left alone.")
    excluded: list[str] = Field(description="The operator's exclusions that it heeded.")
    none_of: list[str] = Field(description="The links show that the person has no such id.")
    stopped: str | None = Field(description="Why nothing may be deleted.")
    hits: list[Hit] = Field(description="The same in full, with the ways out.")

    @property
    def edges(self) -> list[Edge]:
        return [Edge(each.link, each.source.name, each.target.name) for each in self.steps]


def shown(trail: Trail) -> Walk:
    return Walk(
        given=list(map(_id, trail.given)),
        steps=[
            WalkStep(link=e.link, source=_id(e.source), target=_id(e.target)) for e in trail.edges
        ],
        set_aside=list(map(_id, trail.aside)),
        excluded=trail.excluded,
        none_of=trail.lacks,
        stopped=str(reason_for(trail.stops)) if trail.stops else None,
        hits=[hit for stop in trail.stops[:20] for hit in _hits(stop)],
    )


def reason_for(stops: list[Stop]) -> Reason:
    return Why.WALK_STOPPED(causes=map(cause_of, stops))


def cause_of(stop: Stop) -> Reason:
    if stop.kind == "shared":
        return Why.ID_SHARED(type=type_of(stop.name))
    if stop.kind == "reused":
        return Why.ID_REUSED(link=stop.link)
    if stop.kind == "size":
        return Why.TOO_MANY_IDS(link=stop.link, most=stop.error)
    return Why.LINK_DOWN(link=stop.link, error=stop.error)


def _hits(stop: Stop) -> Iterator[Hit]:
    def hit(description: str, value: str | None, *ways_out: WayOut) -> Hit:
        return Hit(
            kind="owner" if value else "unreadable",
            outcome="unchecked",
            noun="link",
            place=stop.link,
            value=value,
            description=description,
            ways_out=list(ways_out),
        )

    if stop.kind == "reused" and type_of(stop.name) != SUBJECT:
        said = f"The link {stop.link} gave {_said(stop.name)}, which now has no subject."
        flag = option("--exclude", value_of(stop.name))
        exclude = WayOut(action="exclude", text="If it is someone else's now, say so.", option=flag)
        yield hit(said, value_of(stop.name), _claim(stop.name), exclude)
    elif stop.kind == "reused":
        said = f"The link {stop.link} gave {_said(stop.name)}, which no longer has that address."
        text = "If it is someone else's now, reopen it with `memwarden erasures reopen`."
        yield hit(said, stop.name, _claim(stop.name), WayOut(action="by_hand", text=text))
    elif stop.kind == "shared" and not stop.others:
        text = "Give an id that is the person's alone."
        said = f"The {_said(stop.name)} is someone else's, and no other id is left."
        yield hit(said, None, WayOut(action="by_hand", text=text))
    for other in stop.others[:20]:
        said = f"The link {stop.link} gives the {_said(stop.name)} to {_said(other)}."
        text = (
            f"If that is someone else, say so. Records under this {type_of(stop.name)} then stay."
        )
        exclude = WayOut(action="exclude", text=text, option=option("--exclude", value_of(other)))
        yield hit(said, value_of(other), _claim(other), exclude)


def _claim(name: str) -> WayOut:
    given = option("--id", f"{type_of(name)}={value_of(name)}")
    return WayOut(action="alias", text="If that is the person, add the id.", option=given)


def _said(name: str) -> str:
    return f"{type_of(name)} {value_of(name)}"


def _id(name: str) -> WalkId:
    return WalkId(type=type_of(name), value=value_of(name))
