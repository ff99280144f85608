"""What a pack holds. The builder and the verifier agree on these names, which may not change."""

import json
from base64 import b64decode
from datetime import datetime
from typing import Any

from pydantic import BaseModel

PREDICATE_TYPE = "urn:memwarden:evidence:v1"
EXPORTED = "evidence.exported"
MANIFEST, LOG, ERASURES = "manifest.json", "log.jsonl", "erasures.csv"

Event = dict[str, Any]


class Period(BaseModel):
    start: datetime
    end: datetime  # the first moment that is outside

    def __contains__(self, time: datetime) -> bool:
        return self.start <= time < self.end

    def __str__(self) -> str:
        return f"from {self.start:%Y-%m-%d %H:%M:%S} until {self.end:%Y-%m-%d %H:%M:%S} UTC"


class Query(BaseModel):
    """Which events a sheet lists."""

    actions: tuple[str, ...]  # each is how an action starts
    earlier: bool = False  # also those before the period, which say how things stood at its start

    def selects(self, action: str, time: datetime, period: Period) -> bool:
        in_time = time < period.end and (self.earlier or period.start <= time)
        return in_time and action.startswith(self.actions)


class Scope(BaseModel):
    """The manifest's predicate."""

    tenant: str
    period: Period
    queries: dict[str, Query]  # by the sheet's name


def receipt_name(erasure_id: str, closing_event: int) -> str:
    return f"receipts/{erasure_id}.{closing_event}.json"


def predicate_of(receipt: str | bytes) -> dict[str, Any]:
    return dict(json.loads(b64decode(json.loads(receipt)["payload"]))["predicate"])
