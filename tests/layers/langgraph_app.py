"""An application of LangGraph's, run in its own environment. It knows nothing of memwarden.

Each line of its input names a function, a database and arguments. It answers with a line.
"""

import json
import random
import sqlite3
import sys
import traceback
from contextlib import closing, contextmanager
from pathlib import Path

import pysqlite3  # not every Python's sqlite3 can load sqlite-vec
from langchain_core.messages import AIMessage
from langgraph.checkpoint.postgres import PostgresSaver, ShallowPostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.postgres import PostgresStore
from langgraph.store.sqlite import SqliteStore
from langgraph.types import interrupt


def embed(texts):
    return [[chance.random() for _ in range(8)] for chance in map(random.Random, texts)]


def connect(url, driver, **options):
    db = driver.connect(url.removeprefix("sqlite:///"), check_same_thread=False, **options)
    db.execute("PRAGMA secure_delete = OFF")  # SQLite's default, which some builds change
    db.execute("PRAGMA synchronous = OFF")
    return closing(db)


@contextmanager
def store_at(url):
    index = {"dims": 8, "embed": embed, "fields": ["text"]}
    if url.startswith("sqlite"):
        with connect(url, pysqlite3, isolation_level=None) as db:
            (store := SqliteStore(db, index=index | {"text_fields": ["text"]})).setup()
            yield store
    else:
        with PostgresStore.from_conn_string(url, index=index) as store:
            store.setup()
            yield store


class Reversing:
    def encrypt(self, plaintext):
        return "reversed", plaintext[::-1]

    def decrypt(self, _, ciphertext):
        return ciphertext[::-1]


class Keepsake:
    """Only pickle can store it, and unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (Path(self.path),)


class State(MessagesState):
    keepsake: object


def reply(state):
    if state["messages"][-1].content.endswith("?"):
        interrupt(f"Approve: {state['messages'][-1].content}")
    return {"messages": [AIMessage("Noted")]}


inner = StateGraph(State).add_node(reply).add_edge(START, "reply").compile()
builder = StateGraph(State).add_node("inner", inner).add_edge(START, "inner")


@contextmanager
def graph_at(url, variant=None):
    serde = JsonPlusSerializer(pickle_fallback=True)
    serde = EncryptedSerializer(Reversing(), serde) if variant == "encrypted" else serde
    if url.startswith("sqlite"):
        with connect(url, sqlite3) as db:
            (saver := SqliteSaver(db, serde=serde)).setup()
            yield builder.compile(saver)
    else:
        kind = ShallowPostgresSaver if variant == "shallow" else PostgresSaver
        with kind.from_conn_string(url) as saver:
            saver.setup()
            saver.serde = serde
            yield builder.compile(saver)


def put(url, items):
    """Each is a namespace, a key and a value. None deletes."""
    with store_at(url) as store:
        for namespace, key, value in items:
            if value is None:
                store.delete(tuple(namespace), key)
            else:
                store.put(tuple(namespace), key, value)


def search(url, prefix=(), query=None):
    with store_at(url) as store:
        found = store.search(tuple(prefix), query=query, limit=10_000)
    return [(each.namespace, each.key, each.value, each.score) for each in found]


def chat(url, turns, variant=None, keepsake=None):
    """Each turn is a run's `configurable`, and what the user says."""
    more = {"keepsake": Keepsake(keepsake)} if keepsake else {}
    with graph_at(url, variant) as graph:
        for configurable, said in turns:
            graph.invoke({"messages": [said], **more}, {"configurable": configurable})


def threads(url, variant=None):
    """By id, each thread's metadata and messages."""
    with graph_at(url, variant) as graph:
        saved = list(graph.checkpointer.list(None))
        ids = {each.config["configurable"]["thread_id"] for each in saved}
        states = {each: graph.get_state({"configurable": {"thread_id": each}}) for each in ids}
    return {
        thread: (state.metadata, [each.content for each in state.values["messages"]])
        for thread, state in states.items()
    }


def delete_thread(url, thread):
    with graph_at(url) as graph:
        graph.checkpointer.delete_thread(thread)


if __name__ == "__main__":
    for line in sys.stdin:
        name, arguments, options = json.loads(line)
        try:
            answer = {"result": globals()[name](*arguments, **options)}
        except Exception:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer), flush=True)
