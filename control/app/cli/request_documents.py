"""Saves a request's documents."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from control.app.cli import files
from control.app.cli.status import UsageError

if TYPE_CHECKING:
    from memwarden import Client


def prepare(folder: Path | None) -> None:
    try:
        if folder:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"The folder {folder} cannot be made: {error.strerror}.") from None


def save_export(api: "Client", tenant: str, request_id: str, folder: Path) -> list[str]:
    copy = json.dumps(api.access_export(tenant, request_id), indent=2, ensure_ascii=False)
    page = api.access_export(tenant, request_id, format="html")
    assert "content" in page  # HTML comes as a file
    return _save(folder, request_id, {"export.json": copy.encode(), "export.html": page["content"]})


def save_evidence(api: "Client", tenant: str, request_id: str, folder: Path) -> list[str]:
    from memwarden import ApiError

    documents = {
        "certificate.pdf": api.request_certificate(tenant, request_id)["content"],
        "bundle.zip": api.request_bundle(tenant, request_id)["content"],
    }
    try:
        documents["letter.txt"] = api.request_letter(tenant, request_id)["content"]
    except ApiError as error:
        if error.code != "role_forbidden":  # an auditor gets the evidence alone
            raise
    return _save(folder, request_id, documents)


def _save(folder: Path, request_id: str, documents: dict[str, bytes]) -> list[str]:
    paths = {folder / f"{request_id}-{name}": content for name, content in documents.items()}
    for path, content in paths.items():
        with files.writing(path) as file:
            Path(file.name).chmod(0o600)
            file.write(content)
    return list(map(str, paths))
