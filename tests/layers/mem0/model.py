"""Stands in for the language and embedding models, behind OpenAI's API."""

import random
import re

from json_server import json_server


def entities_in(text):
    return [("PROPER", name) for name in re.findall(r"[A-Z][a-z]+(?: [A-Z][a-z]+)+", text)]


def embedding(text, size):
    """Texts that end in the same word are alike, and all others are not."""
    chance = random.Random(text.split()[-1])
    return [chance.gauss() for _ in range(size)]


def answer(_, path, body):
    if path.endswith("/embeddings"):
        vectors = (embedding(text, body.get("dimensions", 1536)) for text in body["input"])
        return 200, {"data": [{"index": n, "embedding": each} for n, each in enumerate(vectors)]}
    new = body["messages"][-1]["content"].partition("## New Messages")[2]
    facts = ",".join(f'{{"text": "{each}"}}' for each in re.findall(r"Remember: ([\w ]+)", new))
    return 200, {"choices": [{"message": {"content": f'{{"memory": [{facts}]}}'}}]}


def server(port):
    return json_server(port, answer)
