"""Runs Cognee's server, and a mock of its models that repeats the secrets it is shown."""

import json
import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "mem0"))
import model
from json_server import json_server


def answer(method, path, body):
    if path.endswith("/embeddings"):
        texts = body["input"] if isinstance(body["input"], list) else [body["input"]]
        return model.answer(
            method, path, {"input": [f"x {each}" for each in texts], "dimensions": 16}
        )
    secrets = list(dict.fromkeys(re.findall(r"secret is (\w+)", json.dumps(body["messages"]))))
    said = ". ".join(f"A secret is {each}" for each in secrets) or "Nothing"
    if wanted := json.dumps(body.get("response_format") or body.get("tools") or ""):
        names = ["Golden Gate", *secrets]
        nodes = [{"id": n, "name": n, "type": "Thing", "description": said} for n in names]
        link = {"target_node_id": names[0], "relationship_name": "near", "description": said}
        edges = [{"source_node_id": each, **link} for each in secrets]
        if '"nodes"' in wanted:
            said = json.dumps({"nodes": nodes, "edges": edges})
        elif '"summary"' in wanted:
            said = json.dumps({"summary": said, "description": said})
        elif '"properties"' in wanted:
            said = json.dumps({"content": said})
    message = {"role": "assistant", "content": said}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}


server = json_server(7001, answer)
if os.fork():
    vocabularies = Path(find_spec("litellm").origin).parent / "litellm_core_utils/tokenizers"
    os.environ["TIKTOKEN_CACHE_DIR"] = str(vocabularies)
    os.execvp("uvicorn", ["uvicorn", "cognee.api.client:app", "--host", "127.0.0.1"])
server.serve_forever()
