"""Secrets known by their own form: detect-secrets' patterns, and those that it lacks."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

import regex

from policies.patterns import compiled
from policies.redaction.metadata import BETWEEN_LEAVES

# The library's other plugins look for a keyword, which labelled.py does, or guess from entropy.
_PLUGINS = {
    "AWS_ACCESS_KEY": ("aws", "AWSKeyDetector", slice(1)),
    "AZURE_KEY": ("azure_storage_key", "AzureStorageKeyDetector", slice(None)),
    "DISCORD_TOKEN": ("discord", "DiscordBotTokenDetector", slice(None)),
    "GITHUB_TOKEN": ("github_token", "GitHubTokenDetector", slice(None)),
    "GITLAB_TOKEN": ("gitlab_token", "GitLabTokenDetector", slice(None)),
    "MAILCHIMP_KEY": ("mailchimp", "MailchimpDetector", slice(None)),
    "OPENAI_API_KEY": ("openai", "OpenAIDetector", slice(None)),
    "PYPI_TOKEN": ("pypi_token", "PypiTokenDetector", slice(None)),
    "SENDGRID_KEY": ("sendgrid", "SendGridDetector", slice(None)),
    "SLACK_TOKEN": ("slack", "SlackDetector", slice(None)),
    "SQUARE_TOKEN": ("square_oauth", "SquareOAuthDetector", slice(None)),
    "STRIPE_KEY": ("stripe", "StripeDetector", slice(None)),
    "TELEGRAM_TOKEN": ("telegram_token", "TelegramBotTokenDetector", slice(None)),
    "TWILIO_KEY": ("twilio", "TwilioKeyDetector", slice(1, None)),  # the first is an account's id
}
_ADDED = {
    "ANTHROPIC_API_KEY": r"sk-ant-[\w-]{20}",
    "AZURE_KEY": r"[\w~.-]{3}\dQ~[\w~.-]{31,34}|[A-Za-z0-9]{52}JQQJ9[A-Za-z0-9]{19}",
    "DISCORD_TOKEN": r"https://discord(?:app)?\.com/api/webhooks/\d+/[\w-]{30}",
    "GITHUB_TOKEN": r"github_pat_\w{22}|gh[pousr]_[A-Za-z0-9]{30}",
    "GITLAB_TOKEN": r"gl(?:pat|rt|dt)-[\w-]{20,}(?:\.[0-9a-z]{2}\.[0-9a-z]{9}|\.[0-9a-z]{9})?",
    "GOOGLE_API_KEY": r"AIza[\w-]{30}|GOCSPX-[\w-]{20}|ya29\.[\w.-]{20,}\w|1//0[\w-]{40}",
    "HUGGING_FACE_TOKEN": r"(?:hf|api_org)_[A-Za-z0-9]{30}",
    "JWT": r"eyJ[\w-]{8,}=*(?:\.[\w-]*=*){0,3}\.[\w-]+=*",
    "MEMWARDEN_TOKEN": r"mw_[\w-]{43}",
    "NPM_TOKEN": r"npm_[A-Za-z0-9]{30}",
    "OPENAI_API_KEY": r"sk-(?:proj|svcacct|admin|None)-[\w-]{20}|sk-[A-Za-z0-9]{20}",
    "PLAID_TOKEN": r"(?:access|public|link|processor)-(?:production|development|sandbox)"
    r"-[0-9a-f]{8}-[0-9a-f]{4}",
    "SLACK_TOKEN": r"(?:xoxe\.)?(?:xox[a-z]|xapp)-\d[\w-]{10}|xoxd-[\w%+/]{20,}=*"
    r"|https://hooks\.slack\.com/(?:workflows|triggers)/[\w/]{20,}",
    "STRIPE_KEY": r"[rs]k_(?:live|test|prod)_[A-Za-z0-9]{10}|whsec_[A-Za-z0-9+/]{24,}=*",
    "TELEGRAM_TOKEN": r"bot\d{8,10}:[\w-]{35}",
    "API_KEY": r"(?:gsk_|xai-|pplx-|r8_|sk-or-v1-|tvly-(?:dev-|prod-)?|lin_api_|ntn_|sbp_|dapi"
    r"|do[opr]_v1_|shp(?:at|ca|pa|ss)_|rubygems_|glsa_|PMAK-|dp\.(?:pt|st|sa)\.|AKCp"
    r"|lsv2_(?:pt|sk)_|AGE-SECRET-KEY-)[A-Za-z0-9]{24}"
    r"|(?:hv[sbr]\.|dckr_pat_|nvapi-|pcsk_|sntry[su]_|ATATT3|sb_secret_)[\w=-]{24,}",
}
# Every form above holds such a run. A text without one never imports the library.
_LONG_RUN = re.compile(r"(?<![\w+/~-])[\w+/~-]{16}", re.ASCII)

_KEY_LINE = r"(?:\s++(?:[\w-]++: [^\n\v\"]*+|(?:> )?[\w+/=]{16,}+))"
_PRIVATE_KEY = re.compile(
    r"(?:-{1,5} ?)?BEGIN (?:[A-Z0-9]+ ){0,3}PRIVATE KEY(?: BLOCK)?(?: ?-++)?"
    rf"(?:(?:(?!BEGIN |{BETWEEN_LEAVES}|\"\s*+[,:\]}}]\s*+\"\w+\":)[\s\S])*?"
    r"END (?:[A-Z0-9]+ ){0,3}PRIVATE KEY(?: BLOCK)?(?: ?-++)?"
    # Cut short, it ends with its last line of base64.
    rf"|[\w+/=]*+{_KEY_LINE}*+(?:\s++[\w+/=]++(?![^\S\n\v]\w))?)"
    rf"|PuTTY-User-Key-File-\d: [\w-]++{_KEY_LINE}*+(?:\s++[\w+/=]++{_KEY_LINE}++)*+"
)
# Searched backwards: the end of a key whose beginning was cut off.
_PRIVATE_KEY_TAIL = regex.compile(
    r"(?r)(?:[\w+/=]{16,}+\s++)*+[\w+/=]++\s*+"
    r"-----END (?:[A-Z0-9]+ ){0,3}PRIVATE KEY(?: BLOCK)?-----"
)
_AWS_SECRET_KEY = re.compile(r"(?<![\w+/])(?![0-9a-f]{40})[A-Za-z0-9+/]{40}(?![\w+/=])", re.ASCII)
_AWS = re.compile(r"(?<![A-Za-z])(?:aws|AWS|AKIA|ASIA)")


def known_formats(text: str) -> Iterator[tuple[int, int, str]]:
    if "PRIVATE KEY" in text or "PuTTY" in text:
        for block in (_PRIVATE_KEY, _PRIVATE_KEY_TAIL):
            yield from ((*match.span(), "PRIVATE_KEY") for match in block.finditer(text))
    if not _LONG_RUN.search(text):
        return
    any_format, formats = _formats()
    if any_format.search(text):
        for name, pattern in formats.items():
            yield from ((match.start(1), match.end(1), name) for match in pattern.finditer(text))
    for match in _AWS_SECRET_KEY.finditer(text):
        nearby = _AWS.search(text, max(0, match.start() - 100), match.end() + 100)
        if nearby and _is_mixed(match[0]):
            yield *match.span(), "AWS_SECRET_KEY"


def _is_mixed(value: str) -> bool:
    """Random base64 has many letters of each case, which a path of the same length has not."""
    return min(sum(map(str.isupper, value)), sum(map(str.islower, value))) >= 6


@cache
def _formats() -> tuple[Any, dict[str, Any]]:
    sources = {name: [pattern] for name, pattern in _ADDED.items()}
    for name, (module, plugin, chosen) in _PLUGINS.items():
        library = getattr(import_module(f"detect_secrets.plugins.{module}"), plugin)
        for pattern in library.denylist[chosen]:
            # RE2 has no look-ahead and no count above 1,000. The tail below stands in for both.
            source = pattern.pattern.strip().removesuffix(r"(?!\w)").replace(",1024}", "}")
            flags = "i" if pattern.flags & re.IGNORECASE else ""
            sources.setdefault(name, []).append(f"(?{flags}:{source})")
    # The library's patterns may stop at a prefix: the tail takes the rest of the secret.
    whole = r"(?:^|[^A-Za-z0-9])((?:{})[\w-]*)".format
    forms = {name: "|".join(patterns) for name, patterns in sources.items()}
    any_format = compiled(whole("|".join(forms.values())))
    return any_format, {name: compiled(whole(form)) for name, form in forms.items()}
