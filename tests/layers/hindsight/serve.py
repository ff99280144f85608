"""Runs Hindsight's server, and a mock of its models beside it."""

import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "mem0"))
import hindsight_model
import model
from json_server import json_server


def answer(method, path, body):
    return (model if path.endswith("/embeddings") else hindsight_model).answer(method, path, body)


server = json_server(7001, answer)
if os.fork():
    os.execvp("hindsight-api", ["hindsight-api"])
server.serve_forever()
