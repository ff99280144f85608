from pydantic import BaseModel, Field

from control.base.inputs import Input, Text
from control.memory.ledger.index_models import Isolation, Role


class ModelIndex(BaseModel):
    model: str
    role: Role = Field(description="Recall uses the `serving` one. Writes go to all.")
    dimensions: int | None = Field(description="Null until the first vector.")
    isolation: Isolation
    collection: str | None = Field(description="Or table. Null until the first vector.")
    vectors: int = Field(description="In the ledger.")
    indexed: int | None = Field(description="In the index. Null if it could not be asked.")
    waiting: int = Field(description="Changes in the outbox.")
    missing: int = Field(description="Memories that could be recalled and have no vector.")
    foreign_hits: int = Field(description="Hits dropped because they were someone else's.")
    overlap: float | None = Field(description="From the last comparison.")
    problem: str | None


class IndexStatus(BaseModel):
    kind: str
    models: list[ModelIndex]


class Backfill(BaseModel):
    embedded: int
    finished: bool = Field(description="Every memory without a vector has been tried.")


class NewComparison(Input):
    queries: list[Text] = Field(
        [], max_length=100, description="Without any, stored memories stand in for queries."
    )
    samples: int = Field(50, ge=1, le=500, description="How many stored memories.")
    limit: int = Field(10, ge=1, le=100, description="How many results of each to compare.")


class Comparison(BaseModel):
    queries: int
    overlap: float | None = Field(description="The mean share of results that both models give.")
    least_overlap: float | None


class Cutover(Input):
    allow_missing: int = Field(
        0, ge=0, description="How many memories may lack a vector, as those a model refuses do."
    )
    back: bool = Field(False, description="Return to the previous model.")
