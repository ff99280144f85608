"""Erases her from random graphs, and compares what is left with the rule in the docs."""

import random

import pytest

from stores.contract import Person
from stores.ladybug.settings import LadybugSettings
from tests.support.ladybug import LadybugGraph
from tests.support.world import TENANT

NOTES, ENTITIES = range(6), range(6, 16)
OWNED = "tenant_id STRING, user_id STRING"
PAIRS = "FROM notes TO Entity, FROM Entity TO notes, FROM Entity TO Entity, FROM notes TO notes"
SCHEMA = [
    f"CREATE NODE TABLE notes(id INT64 PRIMARY KEY, {OWNED}, text STRING)",
    f"CREATE NODE TABLE Entity(id INT64 PRIMARY KEY, {OWNED})",
    f"CREATE REL TABLE LINKS({PAIRS}, id INT64, {OWNED})",
    f"CREATE REL TABLE ONWARD({PAIRS}, id INT64, {OWNED}) WITH (storage_direction = 'fwd')",
]


def table_of(node):
    return "notes" if node in NOTES else "Entity"


def owner(name):
    return f", tenant_id: '{TENANT}', user_id: '{name}'" if name else ""


def drawn(store, chance):
    """Gives each node's owner, and each edge's ends and owner. Some edges are deleted again."""
    nodes = {node: ("alice", "bob")[node % 2] for node in NOTES}
    nodes |= {node: chance.choice(["alice", "bob", *[None] * 10]) for node in ENTITIES}
    edges = {}
    with store.open() as run:
        for statement in SCHEMA:
            run(statement)
        run("BEGIN TRANSACTION")
        for node, name in nodes.items():
            run(f"CREATE (:{table_of(node)} {{id: {node}{owner(name)}}})")
        for edge in range(chance.randint(10, 30)):
            a, b = chance.choices(list(nodes), [3, 1] * 3 + [1] * 10, k=2)
            name = chance.choice(["alice", "bob", None, None, None])
            table = chance.choice(["LINKS", "ONWARD"])
            run(
                f"MATCH (a:{table_of(a)} {{id: {a}}}), (b:{table_of(b)} {{id: {b}}}) "
                f"CREATE (a)-[:{table} {{id: {edge}{owner(name)}}}]->(b)"
            )
            edges[edge] = ({a, b}, name)
        run("COMMIT")
        if chance.random() < 0.5:
            run("CHECKPOINT")
        for edge in chance.sample(list(edges), 3):
            run(f"MATCH ()-[r {{id: {edge}}}]->() DELETE r")
            del edges[edge]
    return nodes, edges


def expected(nodes, edges, entities):
    gone = {node for node, name in nodes.items() if name == "alice"}
    cut = {edge for edge, (ends, name) in edges.items() if name == "alice" or ends & gone}
    left = [each for edge, each in edges.items() if edge not in cut]
    orphans = {end for edge in cut for end in edges[edge][0] if end in entities and not nodes[end]}
    while kept := {
        end for ends, name in left if name or ends - orphans for end in ends if end in orphans
    }:
        orphans -= kept
    gone |= orphans
    return nodes.keys() - gone, {e for e in edges.keys() - cut if not edges[e][0] & gone}


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 30))]
)
def test_she_and_her_orphans_go_and_nothing_else(tmp_path, seed):
    store = LadybugGraph(tmp_path)
    nodes, edges = drawn(store, random.Random(seed))
    tables = ["Entity", "notes"][: 1 + seed % 2]
    settings = LadybugSettings(**store.config(entities=tables, edges=["LINKS", "ONWARD"]))
    with (opened := settings.connector(tmp_path)).session():
        opened.delete(Person(TENANT, ("alice",)))
    nodes_left, edges_left = expected(nodes, edges, [n for n in nodes if table_of(n) in tables])
    with store.open() as run:
        assert {node for [node] in run("MATCH (n) RETURN n.id")} == nodes_left
        assert {edge for [edge] in run("MATCH ()-[r]->() RETURN r.id")} == edges_left
        counts = (run(f"MATCH ()-[r:{name}]->() RETURN count(*)") for name in ("LINKS", "ONWARD"))
        assert sum(count for [[count]] in counts) == len(edges_left)  # none is left dangling
