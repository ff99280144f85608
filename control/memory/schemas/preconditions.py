"""If-Match. A memory's entity tag is the number of a current revision."""

from collections.abc import Iterable

from control.base.errors import Problem
from control.core.revisions.models import Named


def entity_tag(revision: int) -> str:
    return f'"{revision}"'


def require_match(if_match: str | None, heads: Iterable[Named]) -> None:
    if if_match is None:
        return
    tags = {tag.strip().removeprefix("W/").strip('"') for tag in if_match.split(",")}
    if not any(tags & {"*", str(head.number)} for head in heads):
        raise Problem(412, "revision_changed", "If-Match names no current revision of the memory.")
