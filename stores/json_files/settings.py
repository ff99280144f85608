"""The config blocks of `jsonl` and `json_document`."""

from stores.mapped import MappedSettings
from stores.section import Text


class JsonlSettings(MappedSettings):
    factory = "stores.json_files.lines:JsonlStore"

    path: Text


class JsonDocumentSettings(MappedSettings):
    factory = "stores.json_files.documents:JsonDocumentStore"

    path: Text
