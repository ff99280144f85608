"""The gate's part of the config. Hosts and files are named here, and never through the API."""

from pathlib import Path

from pydantic import Field, HttpUrl, SecretStr, field_validator

from stores.section import Section


class ClassifierSettings(Section):
    path: Path
    label: str
    threshold: float = Field(0.5, gt=0, lt=1)


class GateSettings(Section):
    spacy_model: str | None = Field(None, min_length=1)
    classifier: ClassifierSettings | None = None


class OpaSettings(Section):
    url: HttpUrl
    token: SecretStr | None = None
    timeout_seconds: float = Field(1.5, gt=0, le=30)
    pause_seconds: float = Field(5, ge=0, le=300)  # in which one that hung twice is not asked

    @field_validator("url")
    @classmethod
    def _is_a_server(cls, url: HttpUrl) -> HttpUrl:
        if url.path != "/" or url.username or url.query:
            raise ValueError("must hold only a scheme, a host and a port")
        return url
