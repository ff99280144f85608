"""How mem0's configuration is read. Nothing is opened."""

import json
import re
from pathlib import Path

import pytest

from control.core.settings.config import load_config
from stores.contract import StoreError
from stores.mem0.layout import read_layout
from stores.mem0.settings import Mem0Settings
from tests.support.processes import ROOT


def layout_of(folder, config):
    (folder / "app").mkdir()
    (folder / "app/mem0.json").write_text(config if isinstance(config, str) else json.dumps(config))
    return read_layout(Mem0Settings(kind="mem0", config="app/mem0.json", tenants=["acme"]), folder)


def on(provider, **options):
    return {"vector_store": {"provider": provider, "config": options}}


def test_an_empty_configuration_has_mem0s_defaults(tmp_path, monkeypatch):
    monkeypatch.setenv("MEM0_DIR", str(tmp_path))
    layout = layout_of(tmp_path, {})
    assert layout.entities.files_id == f"{Path('/tmp/qdrant').resolve()}:mem0_entities"
    assert (layout.histories, layout.is_in_default_folder) == ([tmp_path / "history.db"], True)


def test_paths_start_at_mem0s_file(tmp_path):
    layout = layout_of(tmp_path, {**on("chroma", path="db"), "history_db_path": "h.db"})
    assert layout.memories.files_id == str(tmp_path / "app/db")
    assert (layout.histories, layout.is_in_default_folder) == ([tmp_path / "app/h.db"], False)


@pytest.mark.parametrize(
    ("options", "url"),
    [
        ({"url": "https://q.example", "api_key": "k"}, "https://q.example:6333"),
        ({"url": "http://q.example:80", "api_key": "k"}, "http://q.example:80"),
        ({"host": "q.example", "port": 1, "api_key": "k"}, "https://q.example:1"),
        ({"host": "q.example", "port": 1, "api_key": "k", "https": False}, "http://q.example:1"),
    ],
)
def test_a_qdrant_server_has_the_address_that_its_client_would_use(tmp_path, options, url):
    assert layout_of(tmp_path, on("qdrant", **options)).memories._settings.url == url


@pytest.mark.parametrize(
    "config",
    [
        "{'api_key': 'sk-secret'}",
        ["sk-secret"],
        on("sk-secret"),
        on("chroma", api_key="sk-secret", tenant="t"),
        on("qdrant", api_key="sk-secret"),
        on("qdrant", url="https://me:sk-secret@q.example"),
        on("milvus", url="http://me:sk-secret@m.example"),
        on("pgvector", password="sk-secret"),
    ],
)
def test_an_unusable_configuration_is_refused_and_not_quoted(tmp_path, config):
    with pytest.raises(StoreError, match="mem0") as refusal:
        layout_of(tmp_path, config)
    assert "sk-secret" not in str(refusal.value)


@pytest.mark.parametrize("kind", ["chroma", "mem0", "qdrant"])
def test_the_example_in_the_docs_is_a_valid_config(tmp_path, kind):
    page = (ROOT / f"docs/stores/{kind}.md").read_text()
    (tmp_path / "c.toml").write_text(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)[0])
    assert [each.kind for each in load_config(tmp_path / "c.toml").settings.stores.values()] == [
        kind
    ]
