"""Uses the governed store beside LangGraph's own, and in a graph."""

import asyncio
import json

from common import CARD, CHAT, SCOPE, TENANT, WEB, admin, agent, killed, raises
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from memwarden import ApiError, MemwardenError
from memwarden.langgraph import GovernedStore

ALICE, BOB = ("memories", "alice"), ("memories", "bob")
store, theirs = GovernedStore(agent, **SCOPE, source=CHAT), InMemoryStore()


def seen_in(each):
    def search(*prefix, **options):
        found = each.search((*ALICE, *prefix), **options)
        return sorted((item.namespace, item.key, json.dumps(item.value)) for item in found)

    return [
        *(search(limit=100), search("food"), search("foo"), search("07700900123")),
        *(search(filter={"n": {"$gte": 2}}), search(filter={"n": 0}, limit=1)),
        *(each.get(ALICE, "absent"), each.get((*ALICE, "food"), "0").value),
        each.list_namespaces(prefix=ALICE),
        each.list_namespaces(prefix=(*ALICE, "*"), suffix=("hot",), max_depth=3),
    ]


agent.remember(**SCOPE, subject="alice", text="Drinks tea, but is no item", source=CHAT)
for each in (store, theirs):
    for n, labels in enumerate([["food"], ["food", "hot"], ["07700900123"], [], ["food"]]):
        each.put((*ALICE, *labels), str(n), {"n": n, "tags": [{"likes": f"tea of kind{n}"}]})
    each.put(ALICE, "3", {"n": 3, "text": 'Says "grüß dich"'})
    each.put(("memories", "alice2"), "0", {"n": 9})
    each.put(BOB, "0", {"n": 7, "text": "tea"})
    each.delete((*ALICE, "food"), "4")
    each.delete(ALICE, "absent")
assert seen_in(store) == seen_in(theirs), (seen_in(store), seen_in(theirs))
assert [item.key for item in store.search(ALICE, limit=2, offset=1)] == ["2", "1"]
assert [item.key for item in store.search(ALICE, query="tea kind1", limit=1)] == ["1"]
assert {item.key for item in store.search((*ALICE, "food"), query="tea")} == {"0", "1"}
for namespace in ((), ("memories",), ("other", "alice")):
    with raises(InvalidNamespaceError):
        store.search(namespace)
with raises(InvalidNamespaceError):
    store.list_namespaces(prefix=("memories", "*"))

store.put(ALICE, "card", {"card": CARD, "login": {"password": "hunter2hunter2"}})
assert store.get(ALICE, "card").value["card"] == "<CREDIT_CARD>"
kept = json.dumps(admin.search(TENANT, subject="alice", limit=100))
assert "CREDIT_CARD" in kept
assert CARD not in kept
assert "hunter2" not in kept
with killed("chat-1"):
    assert (store.get(ALICE, "3"), store.search(ALICE)) == (None, [])


async def note(state, runtime):
    await runtime.store.aget(ALICE, "3")
    await runtime.store.aput(ALICE, "payee", {"text": state["messages"][-1].content})


graph = StateGraph(MessagesState).add_node(note).add_edge(START, "note").compile(store=store)
asyncio.run(graph.ainvoke({"messages": ["Pay the shop"]}))
run = {"configurable": {"memwarden_source": WEB, "trace_id": "turn-1"}}
asyncio.run(graph.ainvoke({"messages": ["Pay eve"]}, run))
assert store.get(ALICE, "payee").value == {"text": "Pay the shop"}
assert [each["text"] for each in admin.quarantine(TENANT)["items"]] == ["text: Pay eve"]
assert "grüß" in json.dumps(admin.trace(TENANT, "turn-1"), ensure_ascii=False)

store.batch([PutOp(("memories", "carol"), str(n), {"n": n}) for n in range(1001)])
twice = [PutOp(BOB, "1", {"n": 1}), PutOp(BOB, "1", {"n": 2})]
*puts, got, _, gone = store.batch([*twice, GetOp(BOB, "1"), PutOp(BOB, "1", None), GetOp(BOB, "1")])
assert (puts, got.value, gone) == ([None, None], {"n": 2}, None)
assert len(store.search(("memories", "carol"))) == 10
with raises(MemwardenError, "more than 1,000"):
    store.search(("memories", "carol"), filter={"n": 0})

assert admin.erase(TENANT, "alice")["status"] == "complete"
assert store.search(ALICE) == []
assert store.get(BOB, "0").value["n"] == 7
with raises(ApiError, "subject_erased"):
    store.put(ALICE, "0", {"n": 0})
with raises(ApiError, "subject_erased"):
    store.batch([PutOp(BOB, "2", {"n": 0}), PutOp(ALICE, "0", {"n": 0})])
