"""What the cross-check reports of one store."""

from typing import Literal

from pydantic import BaseModel, Field

from stores.pages import Column

Kind = Literal["owner", "name", "field", "value", "key", "text", "unreadable", "shape"]
Outcome = Literal["remaining", "unchecked", "retained", "excluded"]


class WayOut(BaseModel):
    action: Literal["config", "alias", "exclude", "exclude_place", "retain", "attest", "by_hand"]
    text: str
    option: str | None = Field(None, description="For `memwarden erase`, quoted for a shell.")
    config: str | None = Field(None, description="TOML, to be merged into the config file.")


class Hit(BaseModel):
    """It may name people, so it is stored sealed, and never goes into a receipt or a log."""

    kind: Kind = Field(
        description="An `owner` or a `name` may be the subject. `field`, `value`, `key` and "
        "`text` are the subject's id in another's record, that id, a record's key, or a "
        "copy of its text."
    )
    outcome: Outcome
    noun: str = Field(description="What the place is, such as a table or a file.")
    place: str
    field: str | None = None
    value: str | None = Field(None, description="The owner that may be the subject.")
    is_askable: bool = Field(True, description="An alias can name that owner.")
    records: int = 0
    summary: str = Field("", description="With every identifier masked, as the receipt has it.")
    description: str = Field("", description="The whole hit, as a sentence.")
    reason: str | None = Field(None, description="Why the place is retained, or was not read.")
    ways_out: list[WayOut] = []


class Lead(BaseModel):
    """What a mapping would need to reach a hit."""

    is_mapped: bool = False  # the place is covered already
    is_child: bool = False
    layout: str | None = None
    is_usual: bool = False  # every owner fits that layout
    key: Column | None = None  # the column whose saved value was found
    id_field: str | None = None
    tenant_field: str | None = None
    source_field: str | None = None
    obstacle: str | None = None  # why no mapping is proposed
    is_reachable: bool = False  # the field holds the id, or the layout's name, and nothing else


class Count(BaseModel):
    type: str
    value: str
    found: int


class Kept(BaseModel):
    place: str
    reason: str
    records: int


class Report(BaseModel):
    """For the receipt. It names nobody."""

    searched: str = Field(description="What was read.")
    not_searched: list[str] = []
    retained: list[Kept] = Field([], description="Not erased, on purpose.")
    excluded: int = Field(0, description="How many hits an operator said are not the subject.")
    mentions: int = Field(
        0,
        description="Others' records that name the subject. For a common word, only the first "
        "thousands.",
    )
    deferred: bool = Field(False, description="It is left to the next audit.")
