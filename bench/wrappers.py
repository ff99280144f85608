"""The frameworks' side of `bench.interfaces`. It runs in their environments, beside a server."""

import asyncio
import json
import os
import random
import sys
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

from bench.comparing import Work, compare
from memwarden import Client

SCOPE, SOURCE = {"bank": "bench", "purpose": "bench"}, {"kind": "user", "id": "bench"}
FOLDER, SAID = Path(os.environ["FOLDER"]), cycle(json.load(sys.stdin))


def new_agent() -> Client:
    admin = Client(token=(FOLDER / "admin.token").read_text())
    admin.create_tenant("bench")
    admin.declare_purpose("bench", "bench", basis="contract")
    scope: Any = {"banks": ["*"], "purposes": ["bench"], "subject": "*"}
    return Client(token=admin.create_token("bench", name="bench", role="agent", **scope)["token"])


agent = new_agent()


def statement(subject: str) -> Any:
    return {**SCOPE, "subject": subject, "text": next(SAID), "source": SOURCE}


def write() -> object:
    return agent.remember(**statement("plain"))


def recall() -> object:
    return agent.recall(**SCOPE, subject="plain", query=next(SAID))


class Vectors:
    """No model, whose time would hide the wrapper's."""

    def embed(self, text: str, *_: object) -> list[float]:
        chance = random.Random(text)
        return [chance.random() for _ in range(64)]


def mem0() -> None:
    from mem0 import Memory

    from memwarden.mem0 import GatedMemory

    store = {"path": str(FOLDER / "qdrant"), "embedding_model_dims": 64}
    bare = Memory.from_config(
        {"vector_store": {"config": store}, "history_db_path": str(FOLDER / "history.db")}
    )
    bare.embedding_model = Vectors()
    gated, users = GatedMemory(bare, agent, **SCOPE), map(str, count())
    add = partial(gated.add, source=SOURCE, infer=False)

    def add_and_write() -> object:
        return bare.add(next(SAID), user_id="bare", infer=False), write()

    def talking(messages: int) -> Work:
        def work() -> None:
            turns = zip(cycle(["user", "assistant"]), islice(SAID, messages))
            add([{"role": role, "content": text} for role, text in turns], user_id=next(users))

        return work

    def search(memory: Any) -> None:
        assert memory.search(next(SAID), filters={"user_id": "ann"})["results"]

    def add_one() -> object:
        return add(next(SAID), user_id="ann")

    compare("mem0's add, against a bare one and a write", add_one, add_and_write, 1.5)
    searching = "mem0's search, against a bare one and a recall"
    compare(searching, partial(search, gated), lambda: (search(bare), recall()), 1.5)
    talk = "mem0's add of 100 messages, a message, against 10"
    compare(talk, talking(100), talking(10), 1.5, rounds=3, times=10)


def langgraph() -> None:
    from langgraph.store.base import PutOp

    from memwarden.langgraph import GovernedStore

    store, keys = GovernedStore(agent, **SCOPE, source=SOURCE), map(str, count())
    few, many = ("memories", "few"), ("memories", "many")

    def putting(namespace: tuple[str, ...], items: int) -> Work:
        def work() -> None:
            said = islice(SAID, items)
            store.batch([PutOp(namespace, next(keys), {"text": text}) for text in said])

        return work

    def getting(namespace: tuple[str, ...]) -> Work:
        key = store.search(namespace, limit=1)[0].key
        return lambda: store.get(namespace, key).value

    def batch() -> object:
        return agent.remember_many([statement("batched") for _ in range(300)])

    putting(few, 70)()
    compare("LangGraph's put, against a write", putting(few, 1), write, 1.5)
    compare("Its batch of 300 puts, against a batch", putting(many, 300), batch, 2.5, rounds=3)
    compare("Its get, against a recall", getting(few), recall, 1.5)
    compare("The same among 900 items, against 90", getting(many), getting(few), 1.5)
    compare("Its search, against a recall", lambda: store.search(few, query=next(SAID)), recall, 2)
    large, small = (partial(store.search, each, limit=1000) for each in (many, few))
    compare("Its listing of 900, an item, against 90", large, small, 1.5, rounds=7, times=10)


def mcp() -> None:
    from memwarden.mcp import server

    tools = server(agent, **SCOPE, subject="plain", source=SOURCE)
    with asyncio.Runner() as loop:

        def calling(tool: str, argument: str) -> Work:
            return lambda: loop.run(tools.call_tool(tool, {argument: next(SAID)}))

        compare("MCP's remember, against a write", calling("remember", "text"), write, 1.5)
        compare("MCP's recall, against a recall", calling("recall", "query"), recall, 1.5)


if __name__ == "__main__":
    agent.remember_many([statement("plain") for _ in range(100)])
    for part in {"mem0": [mem0], "langgraph": [langgraph, mcp]}[os.environ["SYSTEM"]]:
        part()
