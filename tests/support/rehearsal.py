"""Erases after a dry run, which must have foreseen all that stands in the way."""

import tomllib

from tests.support.world import by_store, open_world


def hits(verdict):
    return {(each["value"] or each["place"], each["outcome"]) for each in verdict["hits"]}


def rehearsed(folder, config, *subjects, places=(), **options):
    """`places` are excluded. Gives the store's verdict."""
    options["excluded_places"] = [{"store": "store", "place": each} for each in places]
    with open_world(folder, {"store": config}) as world:
        plan = by_store(world.erase(*subjects, dry_run=True, **options))["store"]
        verdict = by_store(world.erase(*subjects, **options))["store"]
    assert hits(plan) == hits(verdict), [
        e["description"] for v in (plan, verdict) for e in v["hits"]
    ]
    is_foreseen = "would not reach" in plan["detail"]
    assert is_foreseen == ("is still in" in verdict["detail"]), (plan["detail"], verdict["detail"])
    return verdict


def retaining(config, verdict):
    """The config with every place retained, as the hits propose it."""
    ways = (way for hit in verdict["hits"] for way in hit["ways_out"] if way["action"] == "retain")
    blocks = (tomllib.loads(each["config"])["stores"]["store"] for each in ways)
    return {
        **config,
        "retained": {place: "Why" for each in blocks for place in each["retained"]},
    }
