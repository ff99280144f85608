"""Shows a file or a directory. Each view is logged as a recall of whatever wrote what it shows."""

from control.access.alerts import hooks as alerts
from control.access.principal import Principal
from control.core.transaction import Tx
from control.memory.files import paths
from control.memory.files.schemas import AtPath, Directory, FileEntry, FileRead
from control.memory.files.tree import File, Tree
from control.memory.recall import log
from control.memory.schemas.recall import ReadRequest


def read(tx: Tx, agent: Principal, request: AtPath) -> FileRead | Directory | None:
    agent.require_scope(tx.keys, request.bank, request.subject, request.purpose)
    alerts.asked_about(tx, agent, request.subject)
    path, reading = request.path, ReadRequest(**request.model_dump(exclude={"path"}))
    tree = Tree(tx, request)
    if file := tree.file(path):
        shown = file.document.shown(file.allowed.keys())
        origins = {file.named_by}.union(*(line.origins for line in shown))
        log.record(tx, reading, _served(file, origins), file.text)
        head = file.head
        return FileRead(
            path=path, id=head.memory_id, revision=head.number, version=file.version, text=file.text
        )
    files = tree.below(path)
    if not files and path != paths.ROOT:
        return None
    names = (_served(each, {each.named_by}).items() for each in files.values())
    served = dict(pair for each in names for pair in each)
    log.record(tx, reading, served, "\n".join(files), is_use=False)
    entries = [
        FileEntry(path=name, id=each.head.memory_id, size=len(each.text.encode()))
        for name, each in files.items()
    ]
    return Directory(path=path, files=entries)


def _served(file: File, numbers: set[int]) -> dict[int, str]:
    shown = sorted(numbers & file.allowed.keys())
    return {file.allowed[number]: f"{file.head.memory_id}@{number}" for number in shown}
