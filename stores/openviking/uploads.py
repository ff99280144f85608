"""The files that were uploaded to any account. None says whose it is, but most can be traced."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from stores.openviking.workspace import SUMMARIES, Workspace

_SOURCE = re.compile(r"^\s*uri: .*/temp/upload/([^/\s]+)$", re.MULTILINE)


class Origin(NamedTuple):
    is_ours: bool  # of this account
    owner: str | None = None


def listed(workspace: Workspace) -> list[Path]:
    uploaded = sorted((workspace.root / "temp/upload").rglob("*"))
    return [each for each in uploaded if each.is_file() and each.suffix != ".meta"]


def origins(workspace: Workspace) -> dict[Path, Origin]:
    """Of those that can be traced."""
    by_name = {each.name: each for each in listed(workspace)}
    if not by_name:
        return {}
    found = {by_name[name]: origin for name, origin in _sources(workspace) if name in by_name}
    packs = ((each, _of_a_pack(workspace, each)) for each in by_name.values())
    return found | {path: origin for path, origin in packs if origin}


def with_its_notes(upload: Path) -> list[Path]:
    return [*upload.parent.glob(f"{upload.name}*.meta"), upload]


def _sources(workspace: Workspace) -> Iterator[tuple[str, Origin]]:
    """A resource's summary names the upload that it was made of."""
    written = {user: workspace.written_by(user) for user in workspace.users()}
    for path in workspace.files.parent.rglob(SUMMARIES[0]):
        with suppress(FileNotFoundError):
            front = path.read_text(errors="replace").partition("\n---\n")[0]
            if not (source := _SOURCE.search(front)):
                continue
            if not path.is_relative_to(workspace.files):
                yield source[1], Origin(is_ours=False)
                continue
            folder = path.parent.relative_to(workspace.files).as_posix()
            writers = [user for user, paths in written.items() if folder in paths]
            sole = writers[0] if len(writers) == 1 else None
            yield source[1], Origin(True, workspace.owner(f"{folder}/") or sole)


def _of_a_pack(workspace: Workspace, path: Path) -> Origin | None:
    """It names the folder that it was made of, but not the account."""
    manifest = _manifest_of(path)
    folder = manifest.get("root", {}).get("uri", "").removeprefix("viking://")
    owner = workspace.owner(f"{folder}/")
    if not owner or ".." in folder.split("/"):
        return None
    home = folder[: f"{folder}/".index(f"/{owner}/") + len(owner) + 1]
    others = set(workspace.files.parent.iterdir()) - {workspace.files}
    namesakes = [each for each in others if (each / home).exists()]
    if not namesakes:
        return Origin(True, owner)
    matches = [e for e in (workspace.files, *namesakes) if _is_a_copy(manifest, e / folder)]
    if matches == [workspace.files]:
        return Origin(True, owner)
    return Origin(is_ours=False) if matches and workspace.files not in matches else None


def _is_a_copy(manifest: dict[str, Any], folder: Path) -> bool:
    files = [(folder / e["path"], e["sha256"]) for e in manifest["entries"] if e["kind"] == "file"]
    return all(
        path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == digest
        for path, digest in files
        if path.name not in SUMMARIES
    )


def _manifest_of(path: Path) -> dict[str, Any]:
    with suppress(BadZipFile, FileNotFoundError, ValueError), ZipFile(path) as pack:
        for name in pack.namelist():
            if name.endswith("_ovpack/manifest.json"):
                return dict(json.loads(pack.read(name)))
    return {}
