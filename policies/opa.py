"""Evaluates custom Rego on an OPA server. No answer is kept, so an outage holds at once."""

from typing import Any
from urllib.parse import urlsplit

from opa_client import OpaClient

from policies.gate import Evaluator


class OpaEvaluator(Evaluator):
    revision = "opa"

    def __init__(self, url: str, token: str | None = None, timeout: float = 1.5) -> None:
        address = urlsplit(url)
        secure, host = address.scheme == "https", address.hostname or ""
        self._client = OpaClient(
            host=f"[{host}]" if ":" in host else host,
            port=address.port or (443 if secure else 80),
            ssl=secure,
            token=token,
            retries=0,
            timeout=timeout,
        )

    def _evaluate(self, package: str, question: dict[str, Any]) -> object:
        # Without this, a bad pattern in a rule would leave the rule undefined, and so silent.
        strictly = {"strict-builtin-errors": "true"}
        return self._client.query_rule(question, package, "decision", strictly)["result"]
