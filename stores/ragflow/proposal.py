"""Proposes the block of what one key reaches, from the first names of each kind."""

from itertools import islice
from typing import Any

from stores.guessing import likeliest
from stores.naming import SUBJECT
from stores.naming_guess import SAMPLE_SIZE, guess_template
from stores.ragflow.api import PAGE, Api

_MOST_DATASETS = 20


def guess_mapping(api: Api) -> dict[str, Any]:
    """Sessions and messages that have a `user_id` need no key."""
    datasets = list(islice(api.every("datasets"), SAMPLE_SIZE))
    documents = (
        document
        for each in datasets[:_MOST_DATASETS]
        for document in islice(api.every("datasets", each["id"], "documents", under="docs"), PAGE)
    )
    keys = [key for each in documents for key in each.get("meta_fields") or ()]
    session = guess_template(each.get("name") or "" for *_, each in api.sessions())
    mapping = {
        "dataset": guess_template(each["name"] for each in datasets),
        "memory": guess_template(e["name"] for e in api.every("memories", under="memory_list")),
        "session": session if session != SUBJECT else None,
        "subject_key": likeliest("subject", keys),
    }
    return {key: value for key, value in mapping.items() if value}
