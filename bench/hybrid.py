"""Evaluates each arm of recall, and their fusion, on exact ids and on paraphrases.

Run it as `python -m bench.hybrid`. It downloads all-MiniLM-L6-v2. The questions and their answers
are model-labelled.
"""

import sys
from typing import Any

from bench.installation import PLACE, bank, sentences

DISTRACTORS, TOP = 1000, 5
MODEL = {"kind": "fastembed", "model": "sentence-transformers/all-MiniLM-L6-v2", "download": True}
PARAPHRASES = {
    "which foods are unsafe for the customer": "Has a severe peanut allergy.",
    "how should reimbursements be paid": "Wants refunds sent back to the original card.",
    "seating preference on planes": "Always books the aisle when flying.",
    "is there a mobility impairment": "Uses a wheelchair and needs step-free access.",
    "complaint about slow internet": "Reported that the broadband keeps lagging in the evening.",
    "relocation plans": "Is moving to another city in the spring.",
    "best time to phone": "Only takes calls after six in the evening.",
    "damaged delivery": "The parcel arrived crushed and the vase was broken.",
    "cannot sign in": "Got locked out of the account after too many login attempts.",
    "wants to end the membership": "Asked how to cancel the subscription.",
    "billed twice": "Saw a duplicate charge on the bank statement.",
    "hearing difficulties": "Is deaf and prefers written messages.",
    "expecting a baby": "Is six months pregnant.",
    "which automobile does he own": "Drives an old Volvo estate.",
    "mortgage application": "Applied for a home loan last week.",
    "wallet went missing": "Lost her purse on the train.",
    "upcoming surgery": "Has a knee operation scheduled for May.",
    "laptop will not power on": "The notebook computer does not boot any more.",
    "opted out of marketing": "Does not want promotional newsletters.",
    "recently unemployed": "Was laid off from the factory in June.",
}
TICKETS = {n: f"Ticket INC-{n} was escalated to the network team." for n in range(48100, 48300)}


def questions(ordinary: list[str]) -> dict[str, dict[str, str]]:
    return {
        "Ticket ids": {f"INC-{n}": TICKETS[n] for n in range(48103, 48300, 10)},
        "Ticket ids in a question": {
            f"what happened with INC-{n}?": TICKETS[n] for n in range(48107, 48300, 10)
        },
        "Paraphrases": PARAPHRASES,
        "A memory's own last four words": {
            " ".join(text.split()[-4:]): text for text in ordinary[::10] if len(text.split()) > 6
        },
    }


def best(memories: list[dict[str, Any]], arm: str) -> list[str]:
    if arm != "fused":
        memories = [each for each in memories if arm in each["scores"]]
        memories.sort(key=lambda each: -each["scores"][arm])
    return [each["text"] for each in memories[:TOP]]


def main() -> int:
    ordinary, missed = list(dict.fromkeys(sentences()))[:DISTRACTORS], False
    with bank([*TICKETS.values(), *PARAPHRASES.values(), *ordinary], embedder=MODEL) as (agent, _):
        for name, pairs in questions(ordinary).items():
            hits = dict.fromkeys(["keyword", "dense", "fused"], 0)
            for query, wanted in pairs.items():
                memories = agent.recall(**PLACE, query=query, limit=1000)["memories"]
                for arm in hits:
                    hits[arm] += wanted in best(memories, arm)
            counts = ", ".join(f"{arm} {count}" for arm, count in hits.items())
            print(f"{name}, in the top {TOP}, of {len(pairs)}: {counts}")
            missed |= hits["fused"] < len(pairs) / 2
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
