"""The config's `[tracing]` block. Without it no span is made, and no library is loaded."""

from pydantic import Field, HttpUrl, SecretStr

from stores.section import Section


class TracingSettings(Section):
    url: HttpUrl  # the whole OTLP/HTTP address, as in http://collector:4318/v1/traces
    token: SecretStr | None = None
    sample_ratio: float = Field(1, ge=0, le=1)
