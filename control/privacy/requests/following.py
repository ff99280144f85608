"""Widens a request's cover by the same walk as an erasure's."""

from control.access.caller import Caller
from control.base.errors import Problem
from control.core.transaction import Tx
from control.erasures.cases import exclusions, following
from control.privacy.request_state.cases import Case
from control.privacy.request_state.schemas import Cover
from control.privacy.requests.aliases import by_type
from control.rules.attachments import service as attachments
from erase.links.lookups import EMAIL
from erase.links.showing import reason_for
from erase.links.trail import Trail
from stores.identifiers import SUBJECT, type_of, value_of


def follow(caller: Caller, case: Case, cover: Cover) -> tuple[Cover, Trail | None]:
    """Never call it in a transaction. After a stop the cover is as it was. Without links there is
    no trail."""
    with caller.read() as tx:
        if not attachments.has_links(tx, caller.warden.config.settings):
            return cover, None
        excluded = _excluded(tx, case, cover)
    names, trail = following.follow(caller.warden, caller.tenant, _trail(case, cover), excluded.has)
    return cover if trail.stops else _widened(cover, names, trail), trail


def require_ended(trail: Trail | None) -> None:
    if trail and trail.stops:
        detail = f"{reason_for(trail.stops)} A preview of the request shows more."
        if trail.stops[0].kind == "down":
            raise Problem(503, "link_unavailable", detail)
        raise Problem(409, "walk_stopped", detail)


def is_as_previewed(cover: Cover, trail: Trail | None, case: Case) -> bool:
    """A person who is still active has more sessions by the approval. Their records are bounded
    like any others."""
    previewed = case.person.scope
    if previewed is None or trail is None:
        return cover == previewed
    linked = {each.target for each in trail.edges}
    is_same = set(previewed.names) <= set(cover.names) <= linked.union(previewed.names)
    return (
        is_same and cover.model_copy(update={"typed_owners": previewed.typed_owners}) == previewed
    )


def _excluded(tx: Tx, case: Case, cover: Cover) -> exclusions.Excluded:
    excluded = exclusions.load(tx, cover.names)
    excluded.add(case.person.exclusions)
    return excluded


def _trail(case: Case, cover: Cover) -> Trail:
    person, is_started = case.person, case.record.state == "started"
    typed = (each for each in person.aliases if each.type == SUBJECT and not each.shared)
    trail = Trail(given=cover.names, named=[person.subject, *(each.value for each in typed)])
    trail.edges, trail.is_settled = person.walk.edges if person.walk else [], is_started
    if is_started and person.walk:  # its cover has what the walk gave too
        trail.given = [each.name for each in person.walk.given]
        trail.aside = [each.name for each in person.walk.set_aside]
    return trail


def _widened(cover: Cover, names: list[str], trail: Trail) -> Cover:
    wider = cover.model_copy()
    wider.owners, wider.typed_owners = by_type(names)
    # What was set aside goes to review, like a shared alias. An excluded subject does not.
    aside = (each for each in trail.aside if type_of(each) != SUBJECT or each in trail.given)
    wider.shared, wider.typed_shared = by_type(sorted({*cover.shared_names, *aside}))
    telling = (value_of(e.target) for e in trail.edges if type_of(e.target) in (SUBJECT, EMAIL))
    wider.terms = sorted({*cover.terms, *telling}) if cover.terms else []
    return wider
