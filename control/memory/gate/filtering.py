"""Applies the visibility rule to what an application read from a store of its own."""

from functools import cache
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from control.access.alerts import hooks as alerts
from control.access.caller import Caller
from control.access.principal import Principal
from control.base.inputs import MAX_TEXT_BYTES, Input, Label, Tag, storable_size
from control.core.revisions.models import Trust
from control.core.transaction import Tx
from control.core.warden import USUAL_COST
from control.memory.ledger import references
from control.memory.ledger.view import View
from control.memory.recall import context, log
from control.memory.schemas.memories import Source
from control.memory.schemas.recall import Logged, ReadRequest
from control.rules import subject_status
from control.rules.policy.rulings import Policy
from control.rules.switches import service as switches

COST_OF_AN_ITEM = 5  # that is resolved and judged, in the unit of `parts`

Reason = Literal["unavailable", "quarantined", "altered", "origin_unknown", "over_budget"]


class Item(Input):
    id: Label | None = Field(None, description="What `admit` answered. `id@3` names a revision.")
    text: str | None = Field(None, description="As your store holds it.")
    source: Source | None = Field(None, description="For an item without an id, if it is known.")
    category: Tag | None = Field(None, description="For an item without an id.")

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        # Placeholders can make an admitted text longer than a write may be.
        if self.id is None and not 0 < storable_size(self.text or "") <= MAX_TEXT_BYTES:
            raise ValueError(f"without an id, it needs a text of at most {MAX_TEXT_BYTES:,} bytes")
        return self


class Filter(ReadRequest):
    items: list[Item] = Field(max_length=1000)


class Allowed(BaseModel):
    index: int = Field(description="Its place in the request.")
    id: str | None = None
    revision: int | None = None
    text: str
    trust: Trust
    source: Source | None


class Dropped(BaseModel):
    index: int
    reason: Reason


class Filtered(Logged):
    memories: list[Allowed]
    dropped: list[Dropped]
    context: str = Field(description="The memories, fenced as data, for a prompt.")


def filter_items(caller: Caller, request: Filter) -> Filtered:
    agent, disarmed = caller.principal, _disarm_unadmitted(caller, request)

    def serve(tx: Tx) -> Filtered:
        # Quarantined rows are opened too, so that they can be dropped for that reason.
        view = View(tx, agent, request.model_copy(update={"include_untrusted": True}))
        alerts.asked_about(tx, agent, request.subject)
        verdicts, revision_ids = _judge_admitted(view, agent, request)
        verdicts |= _judge_unadmitted(tx, request, disarmed)
        passed = (each for _, each in sorted(verdicts.items()) if isinstance(each, Allowed))
        kept = {each.index: each for each in context.within_budget(passed, request.max_tokens)}
        served = {revision_ids[at]: f"{m.id}@{m.revision}" for at, m in kept.items() if m.id}
        unadmitted = sum(each.id is None for each in kept.values())
        rendered = context.render(list(kept.values()))
        logged = log.record(tx, request, served, rendered, unadmitted=unadmitted)
        dropped = [
            Dropped(index=at, reason="over_budget" if isinstance(verdict, Allowed) else verdict)
            for at, verdict in sorted(verdicts.items())
            if at not in kept
        ]
        memories = list(kept.values())
        return Filtered(**vars(logged), memories=memories, dropped=dropped, context=rendered)

    return caller.commit(serve, USUAL_COST + COST_OF_AN_ITEM * len(request.items))


def _disarm_unadmitted(caller: Caller, request: Filter) -> dict[int, str]:
    texts = {at: item.text or "" for at, item in enumerate(request.items) if item.id is None}
    if not (texts and request.include_untrusted):
        return {}
    with caller.read() as tx:
        screen = Policy.in_force(tx, caller.warden.engines).screen
    screened = {at: screen.inspect(text, source_kind="tool") for at, text in texts.items()}
    return {at: each.disarmed or each.text for at, each in screened.items()}


def _judge_admitted(
    view: View, agent: Principal, request: Filter
) -> tuple[dict[int, Allowed | Reason], dict[int, int]]:
    admitted = {at: item for at, item in enumerate(request.items) if item.id}
    cited = references.resolve(view.tx, agent, {str(item.id) for item in admitted.values()})
    ids = {each.revision.id for heads in cited.values() for each in heads}
    opened = {row.id: (row, body) for row, body in view.open(ids)}
    verdicts: dict[int, Allowed | Reason] = {}
    revision_ids = {}
    for at, item in admitted.items():
        heads = [opened[i] for each in cited[str(item.id)] if (i := each.revision.id) in opened]
        # Whoever can write to the application's store could put a good id on other words.
        match = next((head for head in heads if item.text in (None, head[1].text)), None)
        if match is None:
            verdicts[at] = "altered" if heads else "unavailable"
            continue
        row, body = match
        if row.state != "active" and not request.include_untrusted:
            verdicts[at] = "quarantined"
            continue
        revision_ids[at] = row.id
        verdicts[at] = Allowed(
            index=at,
            id=row.memory_id,
            revision=row.number,
            text=body.recalled_text,
            trust=row.trust,
            source=Source(kind=row.source_kind, id=body.shown_source_id),
        )
    return verdicts, revision_ids


def _judge_unadmitted(
    tx: Tx, request: Filter, disarmed: dict[int, str]
) -> dict[int, Allowed | Reason]:
    """The gate never saw these, so they are untrusted whatever source they claim."""

    @cache
    def is_killed(source_id: str | None) -> bool:
        targets = {"source": source_id} if source_id else {}
        return bool(switches.first_on(tx, bank=request.bank, **targets))

    @cache
    def is_barred(category: str | None) -> bool:
        subject, purpose = request.subject, request.purpose
        return subject is not None and subject_status.is_barred(tx, subject, purpose, category)

    def judge(at: int, item: Item) -> Allowed | Reason:
        if is_killed(item.source.id if item.source else None) or is_barred(item.category):
            return "unavailable"
        if at not in disarmed:
            return "origin_unknown"
        return Allowed(index=at, text=disarmed[at], trust="untrusted", source=item.source)

    return {at: judge(at, item) for at, item in enumerate(request.items) if item.id is None}
