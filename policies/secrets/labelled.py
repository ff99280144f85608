"""Secrets known by what stands before them: a name, a scheme, or the user part of a URL."""

import re
from collections.abc import Iterator

from policies.redaction.reading import PLACEHOLDER

# Each choice starts with a literal, which lets the search skip most characters.
_HINT = re.compile(
    r"p(?:ass|w|in(?<![a-z]pin)|in[\"'])|s(?:ecret|ecurity|ig|ess|ql)|token|key|b(?:earer|asic)"
    r"|auth|c(?:redential|ontrase|url|v[vcn]|ard.?(?:code|verif))|://|@|-[pa]"
)

_PASSWORD = r"pass[ _-]?(?:word|wd|wort|phrase|code)s?|contrase[nñ]a|mot de passe|[_.-]pass|pwd|_pw"
_KEY = (
    r"(?:api|access|account|auth|client|encryption|master|private|secret|service|signing"
    r"|subscription)[ _-]?keys?|secret[_-]key[_-]base"
    r"|(?:access|api|auth|bearer|bot|refresh|session)[ _-]?tokens?|(?:api|app|client)[ _-]?secret"
    r"|_secret"
)
# These name a secret only if the value looks random.
_VAGUE = (
    r"secret|token|credentials?|(?<![a-z])(?:pass|pw|auth)|(?<=[?&])(?:sig|key)|-signature"
    r"|(?-i:_KEY)|sess(?:ion)?id"
)
_WHOSE = r"(?: (?:for|to|of|on|at)(?: [\w@.'-]{1,40}){1,4}?| \([\w .-]{1,30}\))"
_TYPE = (
    r"(?:(?:Optional|list|List|Option|Union|Annotated)[\[<][\w\[\], .]{1,40}[\]>]|&?str"
    r"|[sS]tring\??|bytes|int|bool(?:ean)?|number|[aA]ny|Secret(?:Str|Bytes))"
    r"(?: ?\| ?(?:None|null|undefined))?"
)
_ANNOTATION = re.compile(rf"{_TYPE}(?:[,;:)\]]*+(?![^\s\"\\])|,\w+:|=None|\)->)")
# These tokens mark a place in a list, and open nothing.
_CURSOR = re.compile(
    r"(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync)[ _-]?\Z", re.IGNORECASE
)
_LABEL = re.compile(
    rf"(?:(?P<password>{_PASSWORD})|(?P<key>{_KEY})|{_VAGUE})(?:[_-]?(?:\d|confirmation|value))?"
    r"(?:(?:\\*+[\"'`]|\*\*)?\]?[ \t]*+"
    rf"(?P<sign>: ?{_TYPE} ?=(?= ?[\"'])|:=|=>|={{1,3}}|:(?!:))(?:\*\*(?= ))?"
    rf"|(?P<verb>{_WHOSE}? (?:is|was)(?: now| still)?(?: set to)?"
    rf"|(?: to|'s| -| ist| lautet| est?)(?= \S{{0,40}}\d))"
    rf"(?::|(?=\s))|(?P<tag>>(?=[^<>\s]{{1,200}}</))|{_WHOSE} ?[:=]|(?= ))"
    # A word that stands alone on the next line is the value too.
    r"(?:(?<=:)(?: [|>]-?)?\s++(?=[^\s\"]{1,200}+(?<!:)(?:[\r\n\v\"]|$))|[ \t]*+)",
    re.IGNORECASE,
)
_VALUE = re.compile(
    r'"((?:[^"\\\n]|\\.)*+)"|\\"((?:[^"\\\n]|\\\\\\"|\\[^"])*+)\\"'
    r"|'((?:[^'\n]|'')*+)'(?!\w)|`([^`\n]*+)`|\u201c([^\u201c\u201d\n]*+)\u201d"
    r"|(?<==)(\{(?!\{)[^{}\"\n]*+\})(?=;)"  # ODBC
    rf"|({PLACEHOLDER})(?=[,;])"
    # Without quotes, it runs to white space, the next parameter or the end of a JSON value.
    r"|(?![;,]|[\[{][\s\"\\\[\]{}])"
    r"((?:(?!\\{0,7}\"(?:[,:\]}\s]|$)|[\]}]{0,9},\\{0,7}\"|[;&][\w ]{1,40}=|</)[^\s。、])++)"
)
_NO_SECRET = re.compile(
    rf"(?:(?:Bearer|Basic|Token) )?{PLACEHOLDER}\W*|[\s*•.?\"'`,;()\[\]{{}}\\|>-]*"
    r"|(?i:true|false|null|none|bearer|basic|x+|str|string|required|optional)"
    r"|\$[A-Z_]+|\$?\{\{? ?[\w.]+ ?\}\}?|<[a-z _-]+>|\[REDACTED\]"
    r"|/(?:home|Users|tmp|var|usr|root|opt)\b[\w/.-]*"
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
    |one|two|required|expired|expiring|changed|updated|compromised|leaked|hacked|missing|saved
    |encrypted|hashed|rejected|accepted|working|case[ ]sensitive
    |(?-i:[a-z]{3,}(?:ed|ing|ly|ble|er(?=[ ]than)))(?=[ ](?!and|but|so)[a-z]))
    (?:'[a-z]+)?[.,;:!?)]*(?![^\s"])""",
    re.IGNORECASE | re.VERBOSE,
)
_PARTICIPLE = re.compile(
    r"(?:[a-z]{3,}(?<!e)ed|frozen|broken|taken|chosen|forbidden|withdrawn|stuck|gone|failing"
    r"|pending|(?:in)?active|unavailable)[.,;:!?)]*(?![^\s\"])"
)
_NEXT_WORD = re.compile(r" ([a-z0-9]++!?)(?![^\s.,;\"\\])")
# Letters with digits, or letters that change case often. It reads only so far, to stay linear.
_RANDOM_START = re.compile(
    r"\\?[\"'`]?(?!\w{1,10}://|/)(?:(?=[^\s\"',;&]{0,40}\d)[^\s\"',;&]{0,40}[A-Za-z]"
    r"|(?:\w{0,8}?[a-z][A-Z]){4}|[A-Za-z]{20}|\d{16})"
)
_ASSIGNED_SECRET = re.compile(r"secret(?:\\*[\"']| ?=)", re.IGNORECASE)
_LIST_OPENING = re.compile(r"\[\s*+(?=\\?[\"'])")
_LIST_COMMA = re.compile(r"\\?[\"']\s*+,\s*+(?=\\?[\"'])")
_MORE_WORDS = re.compile(r",? \w")
_WORDS = re.compile(r"[^\W\d_]+(?:[ '_-][^\W\d_]+)*[?!:]*")

_WORD_START = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"  # also in camelCase
_CODE_IS = (
    r"(?: (?:for|to|of|on)(?: [\w'-]{1,40}){1,6}?| \([\w .-]{1,30}\))?"
    r"(?: (?:is|was)(?: now| still)?:?| to| -|(?:\\*+[\"']|\*\*)? ?[:=#>](?:\*\*)?) ?\\*+[\"']?"
)
_SAME_COMMAND = r"(?: (?!mysql|maria|mongo|redis|sqlcmd)[^\s|;&]{1,99}+){0,12}? "
_ARGUMENT = r"""(?:'([^'\n]{1,200})'|\\?"([^"\\\n]{1,200})\\?"|(?!-)([^\s'"`\\]++))"""
_ENCLOSED = {
    "SECURITY_CODE": re.compile(
        rf"{_WORD_START}(?i:(?:cv[vcn]2?|security[ _-]?code|card[ _-]?(?:code|verification[ _-]?"
        rf"(?:value|code)))(?:[ _]?(?:code|number))?(?:{_CODE_IS}| ))(\d{{3,8}})(?![\w-])"
    ),
    "PASSWORD": re.compile(
        # The last @ ends a password that holds one. A port followed by a path is none.
        r"://[^\s:/?#\"]*+:(?!\d+[/?#,])((?:[^\s\"@:]|:(?!//))++"
        r"(?:@(?:[^\s\"@/?#,]*+|\w++[/?#][^\s\"@,]*+)(?=@))*+)@"
        r"|(?<![^\s\"'=])\w{1,64}:([^\s\"]{1,200}?)@(?:tcp|unix)\("  # Go's MySQL driver
        r"|oracle:(?:thin|oci):\w{1,64}/([^\s\"@]{1,200})@"
        rf"|{_WORD_START}(?:(?i:pin(?:[ _]?(?:code|number))?{_CODE_IS})|PIN (?=\d{{4}}\b))"
        r"(\d{4,8})(?![\w-])"
        # After MySQL's -p, a space means that it will ask for the password.
        rf"|\b(?:(?:mysql|mariadb)[\w-]{{0,12}}{_SAME_COMMAND}-p|sshpass -p ?"
        rf"|(?:mongo\w{{0,8}}|(?:docker|podman|az) login){_SAME_COMMAND}-p "
        rf"|redis-cli{_SAME_COMMAND}-a |sqlcmd{_SAME_COMMAND}-P ?){_ARGUMENT}"
        r"|\bcurl (?:(?!curl )[^\n]){0,200}?(?<!\S)(?:-u|--user) ['\"]?[^\s:]{1,99}:([^\s'\"\\]++)"
    ),
    "AUTHORIZATION": re.compile(
        r"authorization\\*+[\"']?\s*+[:=]\s*+\\*+[\"']?"
        r"(?:bearer|basic|token|apikey|bot|negotiate|ntlm) ++([\w.~+/:-]*[\w~+/-]=*)"
        r"|authorization\\*+[\"']?\s*+[:=]\s*+\\*+[\"']?(?=[a-z]*+\d)([\w.~+/-]{16,}+=*)"
        r"|\bbearer ++(?=[\w.~+/-]{0,40}(?:\d|(?-i:[a-z][A-Z]))|[a-z]{20})"
        r"([\w.~+/-]{7,}[\w~+/-]=*)"
        r"|\bbasic ++(?=\w{0,40}(?-i:[a-z][A-Z0-9]{2}))((?:[a-z0-9+/]{4}){2,}+[a-z0-9+/]*+=*)",
        re.IGNORECASE,
    ),
}


def has_label(text: str) -> bool:
    """A quick test, which most texts fail."""
    return bool(_HINT.search(text.lower()))


def labelled_secrets(text: str) -> Iterator[tuple[int, int, str]]:
    for name, pattern in _ENCLOSED.items():
        for match in pattern.finditer(text):
            if not _NO_SECRET.fullmatch(match[match.lastindex or 0]):
                yield *match.span(match.lastindex or 0), name
    position = 0
    while label := _LABEL.search(text, position):
        position = label.end()
        if _names_no_secret(text, label):
            continue
        in_list = _LIST_OPENING.match(text, position)
        start = in_list.end() if in_list else position
        while span := _secret_at(text, start, label):
            yield *span, "PASSWORD" if label["password"] else "SECRET"
            position = span[1]
            if not (comma := in_list and _LIST_COMMA.match(text, position)):
                break
            start = comma.end()


def _names_no_secret(text: str, label: re.Match[str]) -> bool:
    start = label.start()
    if label[0].lower().startswith("token") and _CURSOR.search(text, max(0, start - 16), start):
        return True
    return label["sign"] == ":" and bool(_ANNOTATION.match(text, label.end()))


def _secret_at(text: str, position: int, label: re.Match[str]) -> tuple[int, int] | None:
    stated = label["sign"] or label["verb"] or label["tag"]
    sure = label["password"] or label["key"] or _ASSIGNED_SECRET.match(label[0])
    doubtful = not stated or not sure
    if doubtful and not _RANDOM_START.match(text, position):
        return None
    match = _VALUE.match(text, position)
    if not match or not match.lastindex:
        return None
    start, value = match.start(match.lastindex), match[match.lastindex]
    quoted = match.lastindex < _VALUE.groups
    value = value if quoted else value.rstrip(".,;)]}")
    if _NO_SECRET.fullmatch(value) or _NO_SECRET.fullmatch(match[match.lastindex]):
        return None
    end = start + len(value)
    if doubtful:
        return (start, end) if len(value) >= (6 if label["password"] or stated else 16) else None
    if quoted or label["tag"] or label["sign"] not in (None, ":"):
        return start, end
    return _secret_in_sentence(label, text, start, end)


def _secret_in_sentence(
    label: re.Match[str], text: str, start: int, end: int
) -> tuple[int, int] | None:
    # After a colon, a lone word is the value, however common it is.
    if _PROSE.match(text, start) and (label["verb"] or _MORE_WORDS.match(text, end)):
        return None
    if label["verb"] and _PARTICIPLE.match(text, start):
        return None
    if not _WORDS.fullmatch(text, start, end):
        return start, end
    if label["key"]:
        return (start, end) if label["sign"] or end - start >= 16 else None
    # A passphrase of plain words runs until the sentence goes on.
    while (word := _NEXT_WORD.match(text, end)) and not _PROSE.match(text, word.start(1)):
        end = word.end()
    return start, end
