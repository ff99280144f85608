"""What the words just before a value say about it."""

import regex

_REACH = 80
_START = r"(?:(?<![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))"  # of a word, also in snake_case and camelCase
_GAP = r"""[\s_:=#*"'`\\(\[/.>?-]{0,8}"""
_FILLER = r"(?:numbers?|num|no|nr|code|is|was|are)"


class Label:
    """Words that name the value after them, as in `order no. 5` or `"orderNumber": 5`."""

    def __init__(self, words: str, filler: str = _FILLER) -> None:
        # Matched backwards from the value. The words of a placeholder are no label.
        pattern = rf"(?r)(?<!<(?-i:[A-Z_]*)){_START}(?:{words})s?(?:{_GAP}{filler}){{0,4}}{_GAP}"
        self._pattern = regex.compile(pattern, regex.IGNORECASE)

    def precedes(self, text: str, position: int) -> bool:
        return bool(self._pattern.match(text, max(0, position - _REACH), position))


_CARD_WORDS = "card|cc|pan|visa|mastercard|amex|maestro|discover|diners|jcb|unionpay|rupay|mir"
CARD = Label(f"(?:credit|debit)?(?:{_CARD_WORDS})", rf"(?:{_FILLER}|id|ref)")
CARD_NEARBY = Label(rf"(?:{_CARD_WORDS}|pay|charge)\b[^\d\n<]{{0,40}}")
SSN = Label(
    rf"ssn|ss#|social{_GAP}sec(?:urity)?|social|i?tin|tax{_GAP}(?:payer{_GAP})?id",
    rf"(?:{_FILLER}|card|id|on file|of \w+|for \w+)",
)
PHONE = Label(
    r"(?:tele|cell)?phone|tel|telefon|t[ée]l[ée](?:phone|fono)|mobile|mob|cell|fax|landline|desk"
    r"|whatsapp|msisdn|sms|call(?:ed|ing)?|dial|ring|text|reach(?:ed)?|contact|messages? to"
    r"|(?:my|his|her|their|our|your|home|work|office) number",
    rf"(?:{_FILLER}|me|us|him|her|them|back|at|on|home|work|\w+(?= (?:at|on) ))",
)
IDENTIFIER = Label(
    r"id|order|invoice|inv|tracking|ticket|case|incident|issue|ref|reference|transaction|txn"
    r"|confirmation|booking|receipt|shipment|parcel|serial|sku|isbn|ean|upc|imei|po|part|build"
    r"|commit|hash|seed|nonce|timestamp|ts|epoch|(?:creat|updat)ed_?at|fedex|ups|usps|dhl"
    r"|tracking\D{1,12}(?:\d{4} ){1,6}"
)
VERSION = Label(
    r"version|ver|v|release|build|firmware|section|clause|chapter|oid|rev|revision"
    r"|\w(?:==|>=|<=|~=)|(?:upgrad|updat|downgrad|bump)(?:e|ed|ing)? (?:from|to)"
    r"|version [\d.]+ (?:to|and|or)"
)
