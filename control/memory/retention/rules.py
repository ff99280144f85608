"""A tenant's retention rules, and when they end a revision. No I/O."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from control.base.inputs import Input, Tag

Tier = Literal["institutional", "agent", "user"]
Days = Annotated[float, Field(gt=0, le=36500)]
GraceDays = Annotated[float, Field(ge=0, le=36500)]

_LIMIT_OF = {"ttl": "ttl_days", "decay": "half_life_days", "lru": "max_memories"}


@dataclass(frozen=True)
class Facts:
    """What retention needs to know of a revision."""

    personal: bool
    source_kind: str
    memory_type: str | None
    category: str | None
    state: str
    created_at: datetime
    forgotten_at: datetime | None = None
    used_at: datetime | None = None
    uses: int = 0

    @classmethod
    def of(cls, row: Mapping[Any, Any]) -> Self:
        return cls(**{name: row[name] for name in cls.__dataclass_fields__ if name in row})

    @property
    def tier(self) -> Tier:
        """It follows from the write, so that no writer can pick a longer life for personal data."""
        if self.personal:
            return "user"
        return "agent" if self.source_kind in {"agent", "tool"} else "institutional"

    @property
    def last_use(self) -> datetime:
        return max(self.created_at, self.used_at or self.created_at)


FORESEEN = ("lapsed", "forgotten", "ttl", "decay")  # the causes that `end_of` gives


class RetentionRule(Input):
    tier: Tier | None = None
    type: Tag | None = None
    category: Tag | None = None
    strategy: Literal["manual", "ttl", "decay", "lru", "composite"]
    ttl_days: Days | None = Field(None, description="Counted from the write.")
    half_life_days: Days | None = Field(None, description="Counted from the last use.")
    min_strength: float = Field(0.1, ge=1e-6, lt=1, description="Where decay ends a memory.")
    max_memories: int | None = Field(
        None, ge=1, le=100_000, description="For each subject, bank and purpose."
    )

    @model_validator(mode="after")
    def _limits_fit_the_strategy(self) -> Self:
        given = {name for name, limit in _LIMIT_OF.items() if getattr(self, limit) is not None}
        if self.strategy == "composite" and len(given) < 2:
            raise ValueError(f"composite needs two or more of {', '.join(_LIMIT_OF.values())}")
        if self.strategy == "manual" and given:
            raise ValueError("manual takes no limit")
        if self.strategy in _LIMIT_OF and given != {self.strategy}:
            raise ValueError(f"{self.strategy} needs {_LIMIT_OF[self.strategy]} and no other limit")
        return self

    def covers(self, facts: Facts) -> bool:
        return (
            self.tier in (None, facts.tier)
            and self.type in (None, facts.memory_type)
            and self.category in (None, facts.category)
        )

    def specificity(self) -> tuple[bool, ...]:
        return tuple(each is not None for each in (self.category, self.type, self.tier))


class Retention(Input):
    rules: list[RetentionRule] = Field([], max_length=200)
    quarantine_days: Days = Field(7, description="Then an unreviewed write lapses.")
    superseded_days: GraceDays = Field(90, description="How long a replaced revision is kept.")
    forgotten_days: GraceDays = Field(7, description="How long a rollback can undo a forget.")
    on_withdrawal: Literal["soft_delete", "hard_delete", "stop_writes"] = "soft_delete"
    soft_delete_days: Days = Field(30, description="How long a new grant brings memories back.")
    recall_days: float = Field(365, ge=1, le=36500, description="How long a recall stays logged.")

    @model_validator(mode="after")
    def _rules_differ(self) -> Self:
        if len({(rule.tier, rule.type, rule.category) for rule in self.rules}) < len(self.rules):
            raise ValueError("rules: two have the same tier, type and category")
        return self

    def rule_for(self, facts: Facts) -> RetentionRule | None:
        covering = (rule for rule in self.rules if rule.covers(facts))
        return max(covering, key=RetentionRule.specificity, default=None)

    def limits_the_number_of(self, facts: Facts) -> bool:
        rule = self.rule_for(facts)
        return bool(rule and rule.max_memories)

    def end_of(self, facts: Facts) -> dict[str, Any]:
        """The columns `ends_at` and `end_cause`. Eviction is not foreseen, so it is not here."""
        rule, ends = self.rule_for(facts), []
        if facts.state == "quarantined":
            ends.append((facts.created_at + timedelta(self.quarantine_days), "lapsed"))
        if facts.forgotten_at:
            ends.append((facts.forgotten_at + timedelta(self.forgotten_days), "forgotten"))
        if rule and rule.ttl_days:
            ends.append((facts.created_at + timedelta(rule.ttl_days), "ttl"))
        if rule and rule.half_life_days:
            # Strength is one more than the uses, halved for each half-life since the last one.
            half_lives = math.log2((1 + facts.uses) / rule.min_strength)
            days = min(rule.half_life_days * half_lives, 36500)
            ends.append((facts.last_use + timedelta(days), "decay"))
        return dict(zip(("ends_at", "end_cause"), min(ends, default=(None, None)), strict=True))
