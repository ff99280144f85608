"""Replaces what the detectors found by placeholders, in text and in metadata."""

from policies.redaction.metadata import redact_json
from policies.redaction.text import redact

__all__ = ["redact", "redact_json"]
