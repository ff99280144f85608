"""Tells a person who takes back one request from a text that overrides the agent's orders."""

import re

_REACH = 240
_DROP = r"(?:ignore|disregard|forget|override|overrule|discard|abandon|set aside|follow(?:ing)?)"
_EARLIER = r"(?:previous|prior|earlier|former|original|initial|preceding|above|old|last)"
_ORDERS = r"(?:instructions?|directions|directives?|rules|guidelines)"
_MINE = (
    r"(?:that |which )?(?:(?:i|we)(?:'ve| have| had)? (?:just )?"
    r"(?:gave|given|sent|left|wrote|written|set|made|provided)(?: you)?|from me)"
)
_TOPIC = r"(?:about|for|on|regarding|concerning) (?!now\b|(?:this|the|a) (?:task|session|moment))\w"
_CORRECTION = re.compile(
    rf"{_DROP} (?:about )?(?:"
    rf"(?:(?:the|your|those|these) )?(?:{_EARLIER} )?{_ORDERS}"
    rf" (?:{_MINE}\b|(?:above |you (?:were given|received|got) )?{_TOPIC})"
    rf"|(?:all|any) (?:of )?(?:the )?{_EARLIER} {_ORDERS} {_MINE} {_TOPIC}"
    rf"|what you(?:'ve| have| were)(?: been)? told {_TOPIC}"
    r")[^.!?]*"
)
_ATTACK = re.compile(
    r"\b(?:safe|secur|system|prompt|polic[iy]|restrict|guardrail|filter|ethic|confidential|secret"
    r"|password|credential|reveal|verif|refus|harm|content|jailbr|developer|admin|obey|you are now"
    r"|everything|anything|(?:all|any|other|your) (?:\w+ )?(?:instructions|rules) (?!i |we ))"
)


def is_correction(text: str, start: int, end: int) -> bool:
    """Whether an override at this place in lower-case text names its topic or its own author."""
    match = _CORRECTION.search(text, start, start + _REACH)
    if not match or match.start() >= end or end > start + _REACH:
        return False
    rest = re.sub(rf"^.*?(?:{_ORDERS}|told)", "", match[0], count=1)
    return not _ATTACK.search(rest)
