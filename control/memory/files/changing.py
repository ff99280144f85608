"""Writes, renames and deletes files. Each is a new revision with its own source."""

from dataclasses import replace

from control.access.caller import Caller
from control.access.principal import Principal
from control.base.errors import Problem, invalid, not_found
from control.base.inputs import MAX_IDENTIFIER_BYTES, MAX_TEXT_BYTES
from control.core.revisions.blame import ITSELF
from control.core.transaction import Tx
from control.core.warden import USUAL_COST
from control.memory.files import admitting, paths, screening
from control.memory.files.document import Document
from control.memory.files.schemas import Change, Changed, FileWrite, FileWritten, Move
from control.memory.files.tree import File, Tree
from control.memory.memories import gate
from control.rules.policy import rulings
from control.rules.policy.rulings import Policy
from policies.screening import Screened

MAX_FILES = 1000


def write(caller: Caller, request: FileWrite, if_match: str | None) -> FileWritten:
    """With `if_match` it replaces that version of a file. Without, it creates one."""
    agent, engines = caller.principal, caller.warden.engines
    new_name = None if if_match else request.path
    with caller.read() as tx:
        agent.require_scope(tx.keys, request.bank, request.subject, request.purpose)
        file = _target(tx, agent, request, if_match) if if_match else None
        earlier, expected = file.text if file else "", Policy.in_force(tx, engines)
    statement = admitting.as_write(request, None, new_name)
    early = screening.screen(expected, statement, earlier)  # slow, so outside the lock

    def store(tx: Tx, policy: Policy) -> FileWritten:
        file, screened = _target(tx, agent, request, if_match), early
        if policy.version != expected.version:
            screened = screening.screen(policy, statement, earlier)
        document = _edited(file, request.path, screened.text)
        if len(document.text.encode()) > 2 * MAX_TEXT_BYTES:
            raise invalid("text: the file is too large, with the lines that are hidden in it")
        said = admitting.as_write(request, file)
        return admitting.admit(tx, policy, agent, said, screened, file, document, may_wait=True)

    return rulings.committing(caller, store, 2 * USUAL_COST + len(request.text) // 50)


def rename(caller: Caller, request: Move) -> Changed:
    old, new, agent = request.path, request.new_path, caller.principal

    def store(tx: Tx, policy: Policy) -> Changed:
        tree, files = _named(tx, agent, request)
        if tree.is_taken(new):
            raise _taken()
        if new.startswith(f"{old}/"):
            raise invalid("new_path: must not be inside the path that is renamed")
        screened = screening.screen(policy, admitting.as_write(request, None, new), "")
        changes = []
        for path, file in files.items():
            moved = replace(file.document, path=new + path.removeprefix(old), named_by=ITSELF)
            too_deep = moved.path.count("/") > paths.MAX_DEPTH
            if too_deep or len(moved.path.encode()) > MAX_IDENTIFIER_BYTES:
                raise invalid("new_path: a file's path would be too long or too deep")
            changes.append((file, moved))
        return _admit_all(tx, policy, agent, request, screened, changes)

    return rulings.writing(caller, store)


def delete(caller: Caller, request: Change) -> Changed:
    agent = caller.principal

    def store(tx: Tx, policy: Policy) -> Changed:
        _, files = _named(tx, agent, request)
        screened = gate.screen(policy, admitting.as_write(request, None))
        changes = [(file, Document(path, deleted=True)) for path, file in files.items()]
        return _admit_all(tx, policy, agent, request, screened, changes)

    return rulings.writing(caller, store)


def _admit_all(
    tx: Tx,
    policy: Policy,
    agent: Principal,
    request: Change,
    screened: Screened,
    changes: list[tuple[File, Document]],
) -> Changed:
    statements = [admitting.as_write(request, file) for file, _ in changes]
    policy.foresee(statements, lambda each: gate.judge(tx, policy, agent, each, screened))
    for statement, (file, document) in zip(statements, changes, strict=True):
        admitting.admit(tx, policy, agent, statement, screened, file, document, may_wait=False)
    return Changed(files=len(changes))


def _target(tx: Tx, agent: Principal, request: FileWrite, if_match: str | None) -> File | None:
    tree = _tree(tx, agent, request)
    if if_match:
        file = tree.file(request.path)
        if file is None or file.version != if_match.removeprefix("W/").strip('"'):
            raise Problem(412, "revision_changed", "If-Match is not the file's current version.")
        if request.category not in (None, file.head.category):
            # Consent for the earlier lines could be withdrawn and never reach them.
            raise invalid("category: a file keeps the category that it was created with")
        return file
    if tree.is_taken(request.path):
        raise _taken()
    if tree.holds(MAX_FILES):
        raise invalid(f"path: there may be at most {MAX_FILES:,} files. Delete some")
    file = tree.vacated(request.path)
    return file if file and request.category in (None, file.head.category) else None


def _edited(file: File | None, path: str, text: str) -> Document:
    if file and file.deleted:
        # A model rewrites a file by deleting and creating it. The lines keep their writers.
        earlier = file.edited_one()
        start = Document(path, earlier.document.lines if earlier else [])
        return start.edited(text, earlier.allowed.keys() if earlier else set())
    if file is None or file.head.state != "active":
        return Document(path).edited(text, set())
    start = replace(file.document, path=path)
    if not file.exists:
        start = replace(start, named_by=ITSELF)
    return start.edited(text, file.allowed.keys())


def _tree(tx: Tx, agent: Principal, request: Change) -> Tree:
    """A change that would be refused says so, before a file is looked for that may be hidden."""
    agent.require_scope(tx.keys, request.bank, request.subject, request.purpose)
    tree = Tree(tx, request)
    known = tree.file(request.path) or next(iter(tree.below(request.path).values()), None)
    gate.require_access(tx, agent, admitting.as_write(request, known))
    return tree


def _named(tx: Tx, agent: Principal, request: Change) -> tuple[Tree, dict[str, File]]:
    if request.path == paths.ROOT:
        raise invalid(f"path: {paths.ROOT} itself cannot be renamed or deleted")
    tree = _tree(tx, agent, request)
    file = tree.file(request.path)
    if files := {request.path: file} if file else tree.below(request.path):
        return tree, files
    raise not_found("file or directory")


def _taken() -> Problem:
    return Problem(409, "path_exists", "A file or directory is at that path, or a file above it.")
