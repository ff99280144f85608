"""Stands in for Hindsight's language model. Whatever it writes repeats the secrets it was shown."""

import json
import re

_UNKNOWN = dict.fromkeys(("when", "where", "who", "why"), "N/A")
_WORLD = {"fact_kind": "conversation", "fact_type": "world"}


def reply_to(system, last, whole):
    secrets = list(dict.fromkeys(re.findall(r"secret is (\w+)", whole)))
    if system.startswith("Extract"):
        named = ((each, [{"text": "Golden Gate"}, {"text": each.title()}]) for each in secrets)
        facts = ({"what": f"The secret is {each}", "entities": names} for each, names in named)
        return {"facts": [each | _UNKNOWN | _WORLD for each in facts]}
    if "### New facts" in last:
        new = {"about": "a secret", "kind": "state", "existing": [], "adds": "yes"}
        facts = re.findall(r"\[(F\d+)] The secret is (\w+)", last)
        noted = ({"fact_id": id_, "new": [f"Her secret is {each}"], **new} for id_, each in facts)
        return {"facts": list(noted), "deletes": []}
    said = ". ".join(f"A secret is {each}" for each in secrets) or "Nothing"
    ids = re.findall(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", whole)
    done = {"answer_found": True, "markdown": said, "memory_ids": ids, "observation_ids": ids}
    done["mental_model_ids"] = []
    if last.startswith("Decide your next step"):
        return {"call": {"name": "done", "arguments": done}}
    return done if last.startswith("Call `done`") else {"query": "secret"}


def answer(_, path, body):
    said = [str(each.get("content")) for each in body["messages"]]
    content = json.dumps(reply_to(said[0], said[-1], "\n".join(said)))
    message = {"role": "assistant", "content": content}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
