"""Runs OpenViking's server in a folder, and a mock of its models that repeats what it is shown."""

import json
import os
import re
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "mem0"))
import model
from json_server import json_server

MODEL = {"provider": "openai", "model": "mock", "api_key": "unused"}
MODEL["api_base"] = "http://127.0.0.1:7001/v1"


def answer(method, path, body):
    if path.endswith("/embeddings"):
        texts = body["input"] if isinstance(body["input"], list) else [body["input"]]
        return model.answer(
            method, path, {"input": [f"{each} x" for each in texts], "dimensions": 16}
        )
    secrets = dict.fromkeys(re.findall(r"secret is (\w+)", json.dumps(body["messages"])))
    said = ". ".join(f"A secret is {each}" for each in secrets) or "Nothing"
    message = {"role": "assistant", "content": said}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}


workspace, root_key = sys.argv[1:]
server = json_server(7001, answer)
if os.fork():
    config = {
        "storage": {"workspace": workspace},
        "embedding": {"dense": {**MODEL, "dimension": 16}},
        "vlm": MODEL,
        "server": {"host": "127.0.0.1", "port": 1933, "root_api_key": root_key},
    }
    Path("ov.json").write_text(json.dumps(config))
    os.environ["OPENVIKING_CONFIG_FILE"] = os.path.abspath("ov.json")
    os.execvp("openviking-server", ["openviking-server"])
server.serve_forever()
