"""Finds a local model's files and loads them with fastembed."""

import dataclasses
import os
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from control.base.errors import SetupError
from control.core.settings.embedding import LocalSettings

_USUAL_FILES = ("model.onnx", "onnx/model.onnx")
_CONFIG_FILES = ("config.json", "tokenizer*.json", "special_tokens_map.json")
# Hub mirrors often lack fastembed's own export of this model, and carry this one.
_REPOSITORIES = {"sentence-transformers/all-minilm-l6-v2": "Xenova/all-MiniLM-L6-v2"}
# fastembed's list of models is shared by the whole process.
_LOADING = threading.Lock()


class LocalModel:
    """Loads once. `family` picks fastembed's class, and `custom` describes an unlisted model."""

    def __init__(
        self,
        settings: LocalSettings,
        base: Path,
        family: Callable[[], Any],
        custom: Callable[[], dict[str, Any]] = dict,
        variant: str | None = None,
    ) -> None:
        self._settings = settings
        self._base = base
        self._family = family
        self._custom = custom
        self.name = f"{settings.model}#{variant}" if variant else settings.model
        self._loaded: Any = None

    def get(self) -> Any:
        if self._loaded is None:
            with _LOADING:
                if self._loaded is None:
                    self._loaded = self._load()
        return self._loaded

    def _load(self) -> Any:
        fastembed = _import_fastembed()
        family = self._family()
        if _listing(family, self.name) is None:
            source = fastembed.common.model_description.ModelSource(hf=self._settings.model)
            family.add_custom_model(self.name, sources=source, **self._custom())
        listing = _listing(family, self.name)
        try:
            folder = self._folder(listing)
            file = _model_file(folder, listing["model_file"])
            place = {"specific_model_path": str(folder), "cache_dir": str(folder)}
            loaded = family(self.name, lazy_load=True, local_files_only=True, **place)
            # Each export of a model names its file differently; fastembed knows only one.
            inner = loaded.model
            inner.model_description = dataclasses.replace(inner.model_description, model_file=file)
            inner.load_onnx_model()
        except Exception as error:
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise SetupError(f"The model {self.name} cannot be loaded: {cause}") from None
        return loaded

    def _folder(self, listing: Any) -> Path:
        if self._settings.path is not None:
            return self._base / self._settings.path.expanduser()
        from huggingface_hub import snapshot_download

        repository = _REPOSITORIES.get(self._settings.model.lower(), listing["sources"]["hf"])
        weights = [listing["model_file"], *listing["additional_files"], *_USUAL_FILES]
        files = [*_CONFIG_FILES, *weights, *(f"{name}_data" for name in _USUAL_FILES)]
        return Path(snapshot_download(repository, allow_patterns=files))


def _import_fastembed() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        import fastembed
    except ImportError:
        raise SetupError("A local model needs fastembed: install memwarden[models].") from None
    return fastembed


def _listing(family: Any, name: str) -> Any:
    listed = family.list_supported_models()
    return next((model for model in listed if model["model"].lower() == name.lower()), None)


def _model_file(folder: Path, listed: str) -> str:
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder.")
    for name in (listed, *_USUAL_FILES):
        if (folder / name).is_file():
            return name
    others = [*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")]
    if len(others) != 1:
        raise ValueError(f"{folder} must hold model.onnx, onnx/model.onnx or one other ONNX file.")
    return str(others[0].relative_to(folder))
