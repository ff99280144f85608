"""The config blocks of `jsonl` and `json_document`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator

from stores import addresses
from stores.json_files import proposal
from stores.json_files.ids import DIGEST
from stores.json_files.spans import ANY, is_fixed
from stores.json_files.values import VALUE
from stores.mapped import MappedSettings
from stores.rows import Fields
from stores.section import Section, Text
from stores.settings import Proposal

if TYPE_CHECKING:
    from stores.recipes.recipe import Recipe


def _leads_to_entries(pattern: str) -> str:
    steps = pattern.split(".")
    if not all(steps) or all(map(is_fixed, steps)):
        raise ValueError("must be keys joined by dots, with * or {name} for any, as in messages.*")
    return pattern


def _lies_beside(name: str) -> str:
    if "/" in name or "**" in name:
        raise ValueError("must be the name of a file in the same folder")
    return name


Pattern = Annotated[str, AfterValidator(_leads_to_entries)]
Sibling = Annotated[Text, AfterValidator(_lies_beside)]


class FileFields(Fields):
    id: Text = DIGEST


class SharedFileSettings(MappedSettings):
    path: Text
    fields: FileFields
    assume_stopped: bool = False


class JsonlSettings(SharedFileSettings):
    factory = "stores.json_files.lines:JsonlStore"

    @classmethod
    @addresses.quick
    def recognises(cls, address: str, base: Path) -> bool:
        return proposal.is_lines(base / address)

    @classmethod
    def propose(cls, address: str, base: Path) -> Sequence[Proposal]:
        with addresses.inspecting():
            return [proposal.for_lines(address, base)]

    @classmethod
    def places_for(cls, recipe: "Recipe", address: str, base: Path) -> Iterable[dict[str, Any]]:
        return [{"path": address}] * cls.recognises(address, base)


class Reference(Section):
    """Entries that hang on a record, and go once no record has their value."""

    file: Sibling | None = None
    entries: Pattern
    field: Text = VALUE
    to: Text | None = None  # the records' field, if not their id


class DocumentFingerprint(Section):
    file: Sibling | None = None  # the document's name, where it is its folder that is recognised
    mark: str = ""  # a text near the document's start or end
    fields: list[Text] = []  # noqa: RUF012
    owner_in: Text | None = None  # an object in which the application names the owner's key


class JsonDocumentSettings(SharedFileSettings):
    factory = "stores.json_files.documents:JsonDocumentStore"

    records: Pattern = ANY
    references: list[Reference] = []  # noqa: RUF012
    searched: list[Sibling] = []  # noqa: RUF012
    fingerprint: DocumentFingerprint | None = None

    @classmethod
    @addresses.quick
    def recognises(cls, address: str, base: Path) -> bool:
        return proposal.is_document(base / address)

    @classmethod
    def propose(cls, address: str, base: Path) -> Sequence[Proposal]:
        with addresses.inspecting():
            return proposal.for_document(address, base)

    @classmethod
    def places_for(cls, recipe: "Recipe", address: str, base: Path) -> Iterable[dict[str, Any]]:
        known = DocumentFingerprint.model_validate(recipe.fingerprint)
        if known.file and Path(address).name != known.file:
            address = str(Path(address, known.file))
        if not (cls.recognises(address, base) and proposal.has_mark(base / address, known.mark)):
            return []
        records = recipe.block.get("records", ANY)
        owner = known.owner_in and proposal.owner_in(base / address, records, known.owner_in)
        is_other = owner and owner != recipe.block.get("fields", {}).get("subject")
        return [{"path": address} | ({"fields": {"subject": owner}} if is_other else {})]
