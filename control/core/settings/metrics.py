"""The config's `[metrics]` block. Without it nothing is counted, and no library is loaded."""

from pydantic import Field, SecretStr

from stores.section import Section


class MetricsSettings(Section):
    token: SecretStr = Field(min_length=16)  # it opens /metrics and nothing else
