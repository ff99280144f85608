"""Guesses which part of an owner's value, such as `alice:chat1`, is the subject. No I/O."""

import re
from collections.abc import Collection, Iterator

from stores.identifiers import EMAIL_PATTERN, UUID_PATTERN, canonical
from stores.layout import Layout

_ALWAYS_SEPARATE = ":|/#"
_PERSON = re.compile(r"(\A|[\W_])(user|u|subject|customer|member|account)s?[\W_]\Z", re.IGNORECASE)
_CONVERSATION = re.compile(r"(chat|conv(ersation)?|session|thread)s?(?![a-z])", re.IGNORECASE)
_MOST_PARTS = 6


def owner_layout(
    owners: Collection[str], *, by_session: bool, subjects: Collection[str] = ()
) -> str | None:
    """The layout that all of these values have, or None if each is to be taken whole.

    `subjects` are ids that other places show to be people's, in their canonical spelling.
    """

    def known(values: Collection[str]) -> int:
        """A number is in some session's id by chance."""
        return sum(not each.isdigit() and canonical(each) in subjects for each in set(values))

    best, most = None, known(owners)
    for template in _templates(min(owners, default="")):
        layout = Layout(template)
        parts = [layout.owner(each)[1] or "" for each in owners]
        if not all(parts) or any(map(_CONVERSATION.match, parts)):
            continue
        if (evidence := known(parts)) > most and _cuts_no_id(template, owners, subjects):
            best, most = template, evidence
        elif not (best or most) and _looks_right(template, owners, parts, by_session=by_session):
            best = template
    return best


def _templates(owner: str) -> Iterator[str]:
    """Each way to take one part of this value for the subject, the likeliest first."""
    if "{" in owner or "}" in owner or UUID_PATTERN.fullmatch(owner):
        return
    for separators in (_ALWAYS_SEPARATE, "_-"):
        cuts = [at for at, character in enumerate(owner) if character in separators][:_MOST_PARTS]
        for start, end in zip([-1, *cuts], [*cuts, len(owner)], strict=True):
            if (template := owner[: start + 1] + "{subject}" + owner[end : end + 1]) != "{subject}":
                yield template


def _cuts_no_id(template: str, owners: Collection[str], subjects: Collection[str]) -> bool:
    """Under `{subject}_`, the sessions of ann_lee would go with those of ann."""
    head, _, separator = template.partition("{subject}")
    if not separator or separator in _ALWAYS_SEPARATE:
        return True
    is_single = all(each[len(head) :].count(separator) == 1 for each in owners)
    return not any(separator in each for each in subjects) and (
        is_single or all(_CONVERSATION.match(_rest(template, each)) for each in owners)
    )


def _looks_right(
    template: str, owners: Collection[str], parts: list[str], *, by_session: bool
) -> bool:
    head, _, separator = template.partition("{subject}")
    is_labelled = bool(_PERSON.search(head))
    if not separator:  # as a user's id, user_42 is what the application calls that user
        return by_session and is_labelled and not any(set(e) & set(_ALWAYS_SEPARATE) for e in parts)
    rests = [_rest(template, each) for each in owners]
    if all(map(_CONVERSATION.match, rests)):
        return by_session or separator in _ALWAYS_SEPARATE
    if separator not in _ALWAYS_SEPARATE:
        return False
    if all(map(EMAIL_PATTERN.fullmatch, parts)):
        return True
    # In auth0|42 or slack:U7 the first part is nobody, and in 7:12:a it may be an organisation.
    has_two_parts = len(set(parts)) > 1 and not any(separator in each for each in rests)
    return by_session and (is_labelled or has_two_parts)


def _rest(template: str, owner: str) -> str:
    head, _, separator = template.partition("{subject}")
    return owner[len(head) :].partition(separator)[2]
