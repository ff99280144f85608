"""Runs the detectors over a whole file, so that what several edits have put together is caught."""

from collections import Counter
from dataclasses import replace

from control.base.errors import invalid
from control.memory.memories import gate
from control.memory.schemas.memories import Write
from control.rules.policy.rulings import Policy
from policies.findings import Finding
from policies.redaction import redact
from policies.screening import Screened


def screen(policy: Policy, write: Write, earlier: str) -> Screened:
    """What the file held already was admitted then: a contact that the user asked to keep, or an
    instruction that a reviewer released. It does not count against this edit. A secret does."""
    screened = gate.screen(policy, write)
    if any(each.kind != "instruction" for each in screened.other_findings):
        raise invalid("path: must not hold a secret or personal data")
    if not earlier or all(each.kind == "secret" for each in screened.findings):
        return screened
    before = policy.screen.inspect(
        earlier, source_kind=write.source.kind, explicit=bool(write.explicit)
    )
    admitted = Counter(_said(earlier, each) for each in before.findings if each.kind != "secret")
    new = []
    for each in screened.findings:
        admitted[said := _said(write.text, each)] -= 1
        if admitted[said] < 0:
            new.append(each)
    sensitive = [each for each in new if each.kind != "instruction"]
    return replace(screened, text=redact(write.text, sensitive), findings=new)


def _said(text: str, finding: Finding) -> tuple[str, str]:
    return finding.type, text[finding.start : finding.end]
