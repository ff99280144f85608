"""The SDK in the real mem0, LangGraph and MCP. The scenarios are in tests/layers/sdk."""

import json

import pytest

from tests.support import layers
from tests.support.processes import BIN, ROOT
from tests.support.world import TENANT, by_store, open_world, read_tree, write_config
from tests.test_docs import blocks

pytestmark = pytest.mark.slow
SCENARIOS = layers.PINS / "sdk"


def play(system, script, folder, **variables):
    """Runs the script, and a server beside it, where only loopback exists."""
    with open_world(folder) as world:
        admin = world.admin.create_token(TENANT, name="admin", role="admin")["token"]
    serve = [BIN / "memwarden", "serve", "--config", write_config(folder)]
    variables |= {"MEMWARDEN_TOKEN": world.agent.token, "ADMIN_TOKEN": admin}
    variables |= {"PYTHONPATH": ROOT / "client", "OPENAI_BASE_URL": "http://127.0.0.1:7001/v1"}
    return layers.run(system, SCENARIOS / "beside_a_server.py", script, *serve, **variables)


def test_mem0_is_gated_and_an_erasure_reaches_the_history_of_her_deleted_memories(tmp_path):
    files, config = tmp_path / "mem0", tmp_path / "mem0.json"
    files.mkdir()
    vectors = {"provider": "qdrant", "config": {"path": str(files / "qdrant")}}
    history = str(files / "history.db")
    config.write_text(json.dumps({"vector_store": vectors, "history_db_path": history}))
    play("mem0", SCENARIOS / "with_mem0.py", tmp_path, CONFIG=config)
    assert b"alice has a secret" in read_tree(files)

    block = {"kind": "mem0", "config": str(config), "purge": True, "tenants": [TENANT]}
    with open_world(tmp_path, {"mem0": {**block, "blank_ownerless_history": "all"}}) as world:
        assert by_store(world.erase("alice"))["mem0"]["state"] == "purged"
    assert b"alice" not in read_tree(files)
    assert b"bob has a secret" in read_tree(files)


@pytest.mark.parametrize("scenario", ["with_langgraph.py", "with_mcp.py"])
def test_the_scenario_holds(tmp_path, scenario):
    play("langgraph", SCENARIOS / scenario, tmp_path)


@pytest.mark.parametrize(
    ("number", "system", "printed"),
    [(0, "mem0", "Card &lt;CREDIT_CARD&gt; expired"), (1, "langgraph", "Likes green tea")],
)
def test_the_example_runs(tmp_path, number, system, printed):
    (tmp_path / "example.py").write_text(blocks("docs/frameworks.md", "python")[number])
    assert printed in play(system, tmp_path / "example.py", tmp_path)
