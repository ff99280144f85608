"""What the text around a value says about it."""

import re

import regex

_REACH = 160
_START = r"(?:(?<![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))"  # of a word, also in snake_case and camelCase
_GAP = r"""[\s_:=#*"'`\\(\[/.>?-]{0,8}"""
# A label that keeps a value does not reach past the end of its sentence or line.
_TIGHT_GAP = (
    r"""(?:(?<=no|nr|num|ref|inv|ver|rev|\bv)\.)?[ \t_:=#*"'`\\(\[/>-]{0,8}(?:(?<=:)\s+)?"""
)
_NO_PLACEHOLDER = r"(?-i:(?<!<[A-Z_]*_)(?!(?<=<)[A-Z]+_))"
_EARLIER_ITEMS = r"""(?:(?<=\[\s*["']?)(?:[\d-]++["']?+,\s*+["']?+)++)?"""
_FILLER = r"(?:numbers?|num|no|nr|code|is|was|are)"


class Label:
    """Words that name the value after them, as in `order no. 5` or `"orderNumber": 5`."""

    def __init__(self, words: str, filler: str = _FILLER, gap: str = _GAP) -> None:
        # Matched backwards from the value.
        pattern = rf"(?r){_NO_PLACEHOLDER}{_START}(?:{words})s?(?:{gap}{filler}){{0,4}}{gap}"
        self._pattern = regex.compile(pattern + _EARLIER_ITEMS, regex.IGNORECASE)

    def precedes(self, text: str, position: int) -> bool:
        return bool(self._pattern.match(text, max(0, position - _REACH), position))


_CARD_WORDS = "card|cc|pan|visa|mastercard|amex|maestro|discover|diners|jcb|unionpay|rupay|mir"
CARD = Label(f"(?:credit|debit)?(?:{_CARD_WORDS})", rf"(?:{_FILLER}|id|ref)")
CARD_NEARBY = Label(rf"(?:{_CARD_WORDS}|pay|charge)\b[^\d\n<]{{0,40}}")
CARD_FOR = Label(  # "the card for this order is"
    rf"(?:{_CARD_WORDS})\b[^\d\n<]{{0,30}} (?:the|this|that|my|your|our) [a-z]+(?=:| is| was)",
    "(?:is|was)",
)
CARD_OBJECT = Label(r"""card(?:s?\\?["']?: ?\[?\s*\{[^{}]{0,120}["' ]|s?:\s+(?:- )?)id""")
SSN = Label(
    rf"ssn|ss#|social{_GAP}sec(?:urity)?|social|i?tin|tax{_GAP}(?:payer{_GAP})?id",
    rf"(?:{_FILLER}|card|id|on file|,(?= )|(?:of|for)(?: [a-z]+){{1,3}})",
)
_PHONE_WORDS = (
    r"(?:tele|cell)?phone|tel|telefon|t[ée]l[ée](?:phone|fono)|mobile|mob|cell|fax|landline"
    r"|whatsapp|msisdn"
)
PHONE_FIELD = Label(_PHONE_WORDS)
PHONE = Label(
    rf"{_PHONE_WORDS}|desk|sms|call(?:ed|ing)?|dial|ring|reach(?:ed)?|contact"
    r"|text (?:me|us|him|her|them)|messages? to"
    r"|(?:my|his|her|their|our|your|home|work|office) number",
    rf"(?:{_FILLER}|me|us|him|her|them|back|at|on|home|work|(?<= )[a-z]{{2,20}} (?:at|on))",
)
ORDER = Label(
    r"(?:order|invoice|inv|tracking|ticket|incident|ref|txn|shipment|parcel|serial|sku|isbn|ean"
    r"|upc|imei|po|commit|timestamp|epoch|(?:creat|updat)ed_?at|fedex|ups|usps|dhl"
    # "Just in case" and "for your reference" name nothing.
    r"|(?<!\b(?:in|for|for your) )"
    r"(?:case|issue|reference|transaction|confirmation|booking|receipt|part|build)"
    r")(?:[ _-]?id)?|tracking\D{1,12}(?:\d{4} ){1,6}",
    gap=_TIGHT_GAP,
)
# These say too little to keep a number that is written like an SSN or a phone number.
RECORD = Label(r"id|hash|seed|nonce|ts|time", gap=_TIGHT_GAP)
VERSION = Label(
    r"version|ver|v|firmware|section|clause|chapter|oid|(?:chrome|edg|opr|safari|firefox)/"
    r"|version [\d.]{7,15} (?:to|and|or)",
    gap=_TIGHT_GAP,
)
# These also stand before addresses, so they count only for numbers such as 2.4.1.3.
LOW_VERSION = Label(
    r"release|build|rev|revision|(?:up|down)grad(?:e|ed|ing) (?:from|to)"
    r"|[a-z][a-z0-9]{1,30}(?<!ip|addr|host|src|dst|dns)[=><~]=$",
    gap=_TIGHT_GAP,
)
PRODUCT = Label(
    r"oracle|weblogic|websphere|db2|sql server|mysql|postgres(?:ql)?|java|jdk|\.net|windows|android"
    r"|ios|macos|chrome|edge|firefox|sap|tomcat|jboss|driver|sdk|bios",
    r"(?:database|db|client|framework|\d\d[cgi])",
    gap=" ?",
)

_GLUED_BEFORE = re.compile(r"(?:[A-Za-z0-9$€£¥₹]|[A-Z]{2}[-_]|\d[._-])\Z")
GLUED_AFTER = re.compile(r"[A-Za-z0-9]|\.(?!0\b)\d|[_-]\d| ?[€£](?! ?\d)|%(?!\w)")


def is_glued(text: str, start: int, end: int) -> bool:
    """Part of a hash, a ticket number, a decimal or a price."""
    return bool(
        _GLUED_BEFORE.search(text, max(0, start - 3), start) or GLUED_AFTER.match(text, end)
    )
