"""The steps of a request that read no store."""

from datetime import date

from control.base.errors import Problem, invalid
from control.core.settings.config import Settings
from control.core.transaction import Tx
from control.erasures.cases import asking, exclusions, spellings
from control.erasures.cases.schemas import Exclusions
from control.privacy.request_state import cases, deadlines
from control.privacy.request_state.cases import Case
from control.privacy.request_state.schemas import (
    Act,
    Extension,
    IdentityCheck,
    NewAlias,
    NewExtension,
    NewIdentityCheck,
    NewTask,
    Notice,
    Person,
    Record,
    Task,
)
from control.privacy.requests import aliases
from control.rules.approvals import settings as desk
from control.rules.restrictions import service as restrictions
from stores.identifiers import canonical

MAX_TASKS = 1000


def require_plausible(tx: Tx, record: Record, day: date | None, field: str) -> date:
    # The officer's day may be ahead of UTC's.
    if day and (day < record.received or (day - tx.now.date()).days > 1):
        raise invalid(f"{field}: must be between the request's receipt and today")
    return day or tx.now.date()


def acknowledge(tx: Tx, request_id: str, notice: Notice) -> None:
    with cases.changing(tx, request_id, *cases.OPEN) as case:
        told = require_plausible(tx, case.record, notice.told, "told")
        if not case.record.acknowledged:
            case.record.acknowledged = told
            tx.record("request.acknowledged", id=request_id, told=told.isoformat())


def check_identity(tx: Tx, settings: Settings, request_id: str, check: NewIdentityCheck) -> Record:
    with cases.changing(tx, request_id, *cases.OPEN) as case:
        record = case.record
        if record.identity:
            raise Problem(409, "identity_verified", "The person's identity is verified already.")
        require_plausible(tx, record, check.id_received, "id_received")
        record.state = "verified"
        record.identity = IdentityCheck(
            **cases.act(tx), method=check.method, id_received=check.id_received
        )
        record.due = _due(record)
        if check.note:
            case.person.notes["identity"] = check.note
        aliases.claim(tx, settings, request_id, case.person)
        facts = {"method": check.method, "due": record.due.isoformat()}
        tx.record("request.verified", id=request_id, **facts)
    return record


def set_aliases(tx: Tx, settings: Settings, request_id: str, given: list[NewAlias]) -> None:
    with cases.changing(tx, request_id, "unverified", "verified") as case:
        person, types = case.person, asking.id_types(settings, tx.tenant)
        earlier = {(each.type, each.value) for each in person.aliases}
        person.aliases = aliases.spell(desk.current(tx), given, types)
        # Earlier aliases are checked at the preview, so that they can be fixed one at a time.
        aliases.require_one_meaning(tx, settings, person, spared=earlier)
        _require_no_conflict(person)
        _void_preview(case)
        if case.record.identity:
            aliases.claim(tx, settings, request_id, person)
        tx.record("request.aliases_set", id=request_id, aliases=len(given))
    if restrictions.stands(tx, request_id):
        restrict(tx, settings, request_id)


def set_exclusions(tx: Tx, request_id: str, given: Exclusions) -> None:
    with cases.changing(tx, request_id, *cases.OPEN) as case:
        before, after = (exclusions.Excluded(tx.keys.index_key) for _ in range(2))
        before.add(case.person.exclusions)
        after.add(given)
        if case.record.erasure_id and not before.digests <= after.digests:
            detail = "The erasure has started, so exclusions can only be added."
            raise Problem(409, "request_started", detail)
        case.person.exclusions = given
        _require_no_conflict(case.person)
        if case.record.state != "started":
            _void_preview(case)
        tx.record("request.exclusions_set", id=request_id, exclusions=sorted(after.digests))


def _require_no_conflict(person: Person) -> None:
    own = (each for each in person.aliases if each.owns and not each.shared)
    values = [person.subject, *(value for each in own for value in each.spellings)]
    asking.require_no_conflict(values, person.exclusions)


def _void_preview(case: Case) -> None:
    """A preview and its approvals hold only for the aliases and exclusions that they had."""
    case.record.preview, case.record.approvals = None, []
    case.person.scope, case.person.cross_check = None, []
    if walk := case.person.walk:  # its steps stay, as the link's rows may be gone by now
        walk.stopped, walk.hits = None, []


def extend(tx: Tx, request_id: str, extension: NewExtension) -> None:
    with cases.changing(tx, request_id, *cases.OPEN) as case:
        record = case.record
        told = require_plausible(tx, record, extension.told, "told")
        if record.extension:
            raise Problem(409, "extension_refused", "A request can be extended only once.")
        if told > record.due:
            detail = f"An extension counts only if the person was told by {record.due}."
            raise Problem(409, "extension_refused", detail)
        record.extension = Extension(**cases.act(tx), told=told, first_due=record.due)
        record.due = _due(record)
        case.person.notes["extension"] = extension.reason
        dates = {"told": told.isoformat(), "due": record.due.isoformat()}
        tx.record("request.extended", id=request_id, **dates)


def restrict(tx: Tx, settings: Settings, request_id: str) -> None:
    """Stop the use of the subject's memories, under the ids known, while the request is decided."""
    case = cases.load(tx, request_id, "verified", "started")
    cover, walk = aliases.cover_of(tx, settings, case.record, case.person), case.person.walk
    linked = [edge.target for edge in walk.edges] if walk else []
    aside = {each.name for each in walk.set_aside} if walk else set()
    names = [each for each in (*cover.names, *linked) if canonical(each) not in aside]
    restrictions.place(tx, request_id, spellings.widened(tx, names))


def note_task(tx: Tx, request_id: str, recipient: str, news: NewTask) -> None:
    with cases.changing(tx, request_id, "started") as case:
        tasks = {task.recipient: task for task in case.record.tasks}
        task = tasks.setdefault(recipient, Task(recipient=recipient))
        if len(tasks) > MAX_TASKS:
            raise invalid(f"recipient: a request has at most {MAX_TASKS:,} tasks")
        if news.confirmed_by:
            task.confirmed_by, task.recorded = news.confirmed_by, Act(**cases.act(tx))
        case.record.tasks = list(tasks.values())
        confirmed = bool(task.confirmed_by)
        tx.record("request.task_noted", id=request_id, recipient=recipient, confirmed=confirmed)


def _due(record: Record) -> date:
    waited_until = record.identity.id_received if record.identity else None
    start = waited_until if record.regime == "uk" and waited_until else record.received
    return deadlines.due(record.regime, start, extended=record.extension is not None)
