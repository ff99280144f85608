"""The config blocks of the embedder and the reranker. Importing them loads no model."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, HttpUrl, SecretStr, field_validator, model_validator

from control.base.inputs import Label
from stores.section import Section

Similarity = Annotated[float, Field(ge=-1, le=1)]
DEFAULT_MIN_SIMILARITY = 0.3


class EndpointSettings(Section):
    url: HttpUrl
    model: Label
    api_key: SecretStr | None = None
    timeout_seconds: float = Field(10, gt=0, le=600)
    pause_seconds: float = Field(30, ge=0, le=3600)  # in which one that hung twice is not asked
    # No token is shorter than a byte, so the default fits every model that takes 8,192 tokens.
    max_text_bytes: int = Field(8000, ge=16)

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        value = key.get_secret_value().strip() if key else ""
        if not (value.isascii() and value.isprintable()):
            raise ValueError("must be one line of ASCII")
        return SecretStr(value) if value else None


class LocalSettings(Section):
    kind: Literal["fastembed"]
    model: Label
    path: Path | None = None
    download: bool = False

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.download == (self.path is not None):
            raise ValueError("give either path, the model's folder, or download = true")
        return self


class OpenAIEmbedderSettings(EndpointSettings):
    kind: Literal["openai"]
    dimensions: int | None = Field(None, ge=1)
    min_similarity: Similarity = DEFAULT_MIN_SIMILARITY


class LocalEmbedderSettings(LocalSettings):
    # Left out, it is what fastembed lists for the model, or else the mean.
    pooling: Literal["mean", "cls", "last_token"] | None = None
    min_similarity: Similarity = DEFAULT_MIN_SIMILARITY


class HttpRerankerSettings(EndpointSettings):
    kind: Literal["http"]


def _kind_in_any_case(block: object) -> object:
    if isinstance(block, dict) and isinstance(block.get("kind"), str):
        return {**block, "kind": block["kind"].strip().lower()}
    return block


EmbedderSettings = Annotated[
    OpenAIEmbedderSettings | LocalEmbedderSettings,
    Field(discriminator="kind"),
    BeforeValidator(_kind_in_any_case),
]
RerankerSettings = Annotated[
    HttpRerankerSettings | LocalSettings,
    Field(discriminator="kind"),
    BeforeValidator(_kind_in_any_case),
]
