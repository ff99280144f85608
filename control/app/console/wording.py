"""The console's words and colours for the API's values."""

import re
from typing import get_args

from control.base.roles import Role
from control.privacy.request_state.deadlines import Regime
from control.privacy.request_state.schemas import Ground, Method, Type
from control.rules.purposes.models import Basis
from control.rules.switches.schemas import Scope
from policies.rules import SourceKind

CHOICES = {
    "type": get_args(Type),
    "regime": get_args(Regime),
    "channel": ("email", "form", "phone", "post", "in_person"),
    "method": get_args(Method),
    "ground": get_args(Ground),
    "scope": get_args(Scope),
    "origin": ("source", "source_domain", "source_prefix", "writer", "memories"),
    "source_kind": get_args(SourceKind),
    "role": get_args(Role),
    "basis": get_args(Basis),
}
VERDICTS = {
    "purged": "Reads find nothing, and the bytes are gone or their key is destroyed.",
    "deleted": "Reads find nothing, but the bytes may remain.",
    "expiring": "In a backup that is out of use, until it lapses.",
    "attested": "Someone confirmed a manual step, detached the store, or said that the person has "
    "no id in it. memwarden did not check that.",
    "held": "Kept under a legal hold or a lock, and not recalled.",
    "remaining": "Records are still there.",
    "unchecked": "Not known. The store could not be read or be shown able to see, or what was "
    "found in it is not settled.",
}
_WORDS = {
    "gdpr": "GDPR",
    "uk": "UK GDPR",
    "ccpa": "CCPA",
    "unverified": "Needs identity",
    "verified": "Needs approval",
    "started": "Under way",
    "found": "Fault found",
    "suspects": "Suspected writes",
    "pii_removed": "Personal data removed",
    "direct": "Bad write",
    "tenant_writes": "All writes",
    "upstream": "By the privacy tool",
    "excluded": "Not the subject",
    "no_parents": "Cites no parent",
}
# Each tone has a shape and a sign of its own, so that colour is never all that differs.
_TONES = {
    "good": "purged fulfilled passed clean enabled allow restored granted",
    "partly": "deleted expiring attested held partial warning quarantine quarantined suspected "
    "derived conflict pending hidden acknowledged restricted retained",
    "bad": "remaining incomplete critical found deny direct disabled unavailable withdrawn",
    "unknown": "unchecked",
}
_TONE_OF = {value: name for name, values in _TONES.items() for value in values.split()}


def words(value: str) -> str:
    return _WORDS.get(value) or value.replace("_", " ").capitalize()


def tone(value: str) -> str:
    return _TONE_OF.get(value, "plain")


def in_console(advice: str) -> str:
    """Advice about a sheet names the command's flags, for which the form has fields."""
    advice = re.sub(r", as in --encoding .*| or --date-order mdy", "", advice)
    return re.sub(
        r"--(date-order|sheet|encoding)(?: dmy)?",
        lambda flag: f"the field “{flag[1].replace('-', ' ').capitalize()}”",
        advice,
    )
