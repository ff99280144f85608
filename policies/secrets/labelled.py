"""Secrets known by what stands before them: a name, a scheme, or the user part of a URL."""

import re
from collections.abc import Iterator

from policies.redaction.reading import PLACEHOLDER

_HINT = re.compile(r"pass|pw|secret|token|key|bearer|basic|auth|credential|sig|contrase|curl|://")

_PASSWORD = r"pass[ _-]?(?:word|wd|wort|phrase|code)s?|contrase[nñ]a|mot de passe|[_.-]pass|pwd|_pw"
_KEY = (
    r"(?:api|access|account|auth|client|encryption|master|private|secret|service|signing"
    r"|subscription)[ _-]?keys?|secret[_-]key[_-]base"
    r"|(?:access|api|auth|bearer|bot|refresh|session)[ _-]?tokens?|(?:api|app|client)[ _-]?secret"
    r"|_secret"
)
_VAGUE = r"secret|token|credentials?|(?<![a-z])pass|(?<![a-z])auth|(?<=[?&])(?:sig|key)|-signature"
_LABEL = re.compile(
    rf"(?:(?P<password>{_PASSWORD})|(?P<key>{_KEY})|{_VAGUE})(?:[_-]?(?:\d|confirmation|value))?"
    r"(?:(?:\\*+[\"'`]|\*\*)?\]?[ \t]*+(?P<sign>:=|=>|={1,3}|:(?!:))(?:\*\*(?= ))?"
    r"|(?P<verb>(?: (?:for|to|of|on|at)(?: [\w@.'-]{1,40}){1,4}?)? (?:is|was)(?: now| still)?"
    r"(?: set to)?| to(?= \S*\d))(?::|(?=\s))"
    r"|(?P<tag>>(?=[^<>\s]{1,200}</))|(?= ))[ \t]*+(?:\r?\n(?=\S++[ \t]*+(?:[\r\n]|$))(?<=:\n))?",
    re.IGNORECASE,
)
_VALUE = re.compile(
    r'"((?:[^"\\\n]|\\.)*+)"|\\"((?:[^"\\\n]|\\\\\\"|\\[^"])*+)\\"'
    r"|'([^'\n]*+)'(?!\w)|`([^`\n]*+)`|\u201c([^\u201c\u201d\n]*+)\u201d"
    # Without quotes, it runs to white space, the next parameter or the end of a JSON value.
    r"|(?![;,]|[\[{][\s\"\\\[\]{}])"
    r"((?:(?!\\{0,7}\"(?:[,:\]}\s]|$)|[\]}]{0,9},\\{0,7}\"|[;&][\w ]{1,40}=|</)\S)++)"
)
_NO_SECRET = re.compile(
    rf"(?:(?:Bearer|Basic|Token) )?{PLACEHOLDER}\W*|\W*|(?i:true|false|null|none|bearer|basic|x+)"
    r"|\$[A-Z_]+|\$?\{\{? ?[\w.]+ ?\}\}?|<[a-z _-]+>|\[REDACTED\]"
    r"|(?:os\.environ|os\.getenv|process\.env)\b[^=:]*"
)
# What a sentence says about a password, rather than what the password is.
_PROSE = re.compile(
    r"""(?:a|an|the|my|your|his|her|our|their|its?|this|that|these|those|i|you|we|they|he|she|not?
    |yes|too|very|so|quite|really|pretty|just|only|also|always|never|now|still|more|less|much|most
    |in|on|at|of|for|from|to|with|without|under|over|about|by|as|like|and|or|but|if|because|when
    |what|where|which|who|how|is|was|are|has|have|must|should|can|will|please|see|use|ask|click
    |enter|reset|set|sent|kept|known|unknown|written|hidden|stolen|lost|forgotten|given|shown|same
    |weak|strong|long|short|safe|unsafe|secure|insecure|wrong|incorrect|correct(?![ ]horse)|valid
    |invalid|good|bad|easy|hard|simple|complex|old|new|empty|blank|private|secret|optional|fine|ok
    |important|essential|different|unique|due|case-\w+|(?:some|any|no)(?:thing|where)|here|there
    |one|two|string|str|[a-z]{3,}(?:ed|ing|ly|ble|er(?=[ ]than)))(?:'[a-z]+)?[.,;:!?)]*(?!\S)""",
    re.IGNORECASE | re.VERBOSE,
)
_NEXT_WORD = re.compile(r" ([a-z]++[0-9]*+)(?![^\s.,;\"\\])")
_WORDS = re.compile(r"[^\W\d_]+(?:[ '_-][^\W\d_]+)*[?!:]*")

_ENCLOSED = {
    "PASSWORD": re.compile(
        # The last @ ends a password that holds one. A port followed by a path is none.
        r"://[^\s:/?#\"]*+:(?!\d+[/?#,])((?:[^\s\"@:]|:(?!//))++(?:@[^\s\"@/?#,]*+(?=@))*+)@"
        r"|\bcurl (?:(?!curl )[^\n]){0,200}?(?<!\S)(?:-u|--user) ['\"]?[^\s:]{1,99}:([^\s'\"\\]++)"
    ),
    "AUTHORIZATION": re.compile(
        r"authorization\\*+[\"']?\s*+[:=]\s*+\\*+[\"']?"
        r"(?:bearer|basic|token|apikey|bot|negotiate|ntlm) ++([\w.~+/:-]*[\w~+/-]=*)"
        r"|authorization\\*+[\"']?\s*+[:=]\s*+\\*+[\"']?(?=[a-z]*+\d)([\w.~+/-]{16,}+=*)"
        r"|\bbearer ++(?=[\w.~+/-]{0,40}(?:\d|(?-i:[a-z][A-Z])))([\w.~+/-]{7,}[\w~+/-]=*)"
        r"|\bbasic ++(?=\w{0,40}(?-i:[a-z][A-Z0-9]{2}))((?:[a-z0-9+/]{4}){2,}+[a-z0-9+/]*+=*)",
        re.IGNORECASE,
    ),
}


def labelled_secrets(text: str) -> Iterator[tuple[int, int, str]]:
    if not _HINT.search(text.lower()):
        return
    for name, pattern in _ENCLOSED.items():
        for match in pattern.finditer(text):
            if not _NO_SECRET.fullmatch(match[match.lastindex or 0]):
                yield *match.span(match.lastindex or 0), name
    position = 0
    while label := _LABEL.search(text, position):
        position = label.end()
        if span := _secret_after(label, text):
            yield *span, "PASSWORD" if label["password"] else "SECRET"
            position = span[1]


def _secret_after(label: re.Match[str], text: str) -> tuple[int, int] | None:
    match = _VALUE.match(text, label.end())
    if not match or not match.lastindex:
        return None
    start, quoted = match.start(match.lastindex), match.start(match.lastindex) > match.start()
    if _NO_SECRET.fullmatch(value := match[match.lastindex]):
        return None
    value = value if quoted else value.rstrip(".,;)]}")
    if _NO_SECRET.fullmatch(value):
        return None
    end = start + len(value)
    stated = label["sign"] or label["verb"] or label["tag"]
    if not stated or not (label["password"] or label["key"]):
        least = 6 if label["password"] or stated else 16
        return (start, end) if len(value) >= least and _looks_random(value) else None
    if quoted or label["tag"] or label["sign"] not in (None, ":"):
        return start, end
    if _PROSE.match(text, start):
        return None
    if not _WORDS.fullmatch(value):
        return start, end
    if label["key"]:
        return (start, end) if label["sign"] or len(value) >= 16 else None
    # A passphrase of plain words runs until the sentence goes on.
    while (word := _NEXT_WORD.match(text, end)) and not _PROSE.match(text, word.start(1)):
        end = word.end()
    return start, end


def _looks_random(value: str) -> bool:
    if " " in value or "://" in value:
        return False
    if re.search(r"\d", value):
        return bool(re.search(r"[A-Za-z]", value))
    return len(re.findall(r"[a-z][A-Z]", value)) >= 4
