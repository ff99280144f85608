"""Finds the settings class of each kind of store. Only the kinds in use are imported."""

from importlib.metadata import EntryPoint, entry_points
from typing import Annotated

from pydantic import PlainValidator, ValidationInfo

from stores.settings import StoreSettings

ENTRY_POINT_GROUP = "memwarden.stores"
_BUILT_IN = {
    "chroma": "stores.chroma.settings:ChromaSettings",
    "cognee": "stores.cognee.settings:CogneeSettings",
    "files": "stores.files:FilesSettings",
    "headroom": "stores.headroom.settings:HeadroomSettings",
    "hindsight": "stores.hindsight.settings:HindsightSettings",
    "json_document": "stores.json_files.settings:JsonDocumentSettings",
    "jsonl": "stores.json_files.settings:JsonlSettings",
    "ladybug": "stores.ladybug.settings:LadybugSettings",
    "langgraph": "stores.langgraph.settings:LangGraphSettings",
    "mem0": "stores.mem0.settings:Mem0Settings",
    "milvus": "stores.milvus.settings:MilvusSettings",
    "opensearch": "stores.opensearch.settings:OpenSearchSettings",
    "openviking": "stores.openviking.settings:OpenVikingSettings",
    "qdrant": "stores.qdrant.settings:QdrantSettings",
    "ragflow": "stores.ragflow.settings:RagflowSettings",
    "redis": "stores.redis.settings:RedisSettings",
    "s3": "stores.s3.settings:S3Settings",
    "seekdb": "stores.seekdb.settings:SeekdbSettings",
    "sql": "stores.sql.settings:SqlSettings",
    "supermemory": "stores.supermemory:SupermemorySettings",
}


def kinds() -> list[str]:
    return sorted({*_BUILT_IN, *entry_points(group=ENTRY_POINT_GROUP).names})


def settings_class(kind: str) -> type[StoreSettings]:
    """Raises ValueError. Another package cannot take over a built-in kind."""
    if kind in _BUILT_IN:
        entry = EntryPoint(kind, _BUILT_IN[kind], ENTRY_POINT_GROUP)
    else:
        installed = entry_points(group=ENTRY_POINT_GROUP)
        if kind not in installed.names:
            raise ValueError(f"kind: {kind!r} is none of {', '.join(kinds())}")
        entry = installed[kind]
    try:
        found = entry.load()
    except (ImportError, AttributeError) as error:
        raise ValueError(f"kind: the connector {kind!r} does not load ({error})") from None
    if not (isinstance(found, type) and issubclass(found, StoreSettings)):
        raise ValueError(f"kind: the connector {kind!r} does not name a StoreSettings class")
    return found


def _parse(block: object, info: ValidationInfo) -> StoreSettings:
    if isinstance(block, StoreSettings):
        return block
    if not isinstance(block, dict) or not isinstance(block.get("kind"), str):
        raise ValueError("must be a table with a kind")
    kind = block["kind"].strip().lower()
    return settings_class(kind).model_validate({**block, "kind": kind}, context=info.context)


AnyStoreSettings = Annotated[StoreSettings, PlainValidator(_parse)]
