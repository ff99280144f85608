from pathlib import Path

from stores.chroma.folder import ChromaFolder
from stores.chroma.server import ChromaServer
from stores.chroma.settings import ChromaSettings
from stores.contract import Store


def folder_or_server(settings: ChromaSettings, base: Path) -> Store:
    if settings.path is None:
        return ChromaServer(settings, base)
    return ChromaFolder(settings, (base / settings.path).resolve())
