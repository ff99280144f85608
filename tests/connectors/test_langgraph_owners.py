"""What the LangGraph connector decides without a database."""

import ormsgpack
import pytest
from pydantic import ValidationError

from stores.langgraph import values
from stores.langgraph.owners import Namespaces
from stores.langgraph.settings import LangGraphSettings

PERSONAL = ["{subject}", "memories.{subject}", "teams.*.user-{subject}"]


@pytest.mark.parametrize(
    ("prefix", "subjects"),
    [
        ("alice.notes", {"alice"}),
        ("memories.alice", {"alice"}),
        ("memories.alice2.alice", {"alice2"}),
        ("memories.alice\n", {"alice\n"}),
        ("teams.red.user-alice.notes", {"alice"}),
        ("docs.alice", set()),
        ("docs2", {"docs2"}),
    ],
)
def test_a_namespace_is_matched_by_whole_labels_and_a_name_goes_first(prefix, subjects):
    owners = Namespaces(PERSONAL, ["docs"]).owners(prefix)
    assert (owners.subjects, owners.is_common) == (subjects, not subjects)


def test_patterns_that_disagree_name_no_one_owner_and_sharing_hides_nobody():
    assert Namespaces(["{subject}.*", "*.{subject}"], []).owners("alice.bob").subject is None
    assert Namespaces(["memories.{subject}"], ["memories"]).owners("memories.al").subject == "al"


@pytest.mark.parametrize(
    "mapping",
    [
        {},
        {"namespaces": ["memories"]},
        {"namespaces": ["{subject}{tenant}"]},
        {"namespaces": ["{subject}.{subject}"]},
        {"namespaces": ["a..{subject}"]},
        {"namespaces": ["{user}.{subject}"]},
        {"namespaces": ["{tenant}.{subject}", "a.{subject}"]},
        {"namespaces": ["{subject}"], "shared_namespaces": ["a.{subject}"]},
        {"namespaces": ["{subject}"], "tenants": ["acme", "globex"]},
        {"threads": {"subject": "user_id"}, "tenants": ["acme", "globex"]},
        {"threads": {"subject": "user_id", "layout": "{subject}:"}},
        {"threads": {"layout": "{tenant}{subject}"}},
    ],
)
def test_a_mapping_that_could_take_someone_else_is_refused(mapping):
    block = {"kind": "langgraph", "url": "sqlite:///graph.db", "tenants": ["acme"]}
    assert LangGraphSettings(**block, namespaces=PERSONAL)
    with pytest.raises(ValidationError):
        LangGraphSettings(**block | mapping)


def test_damaged_unknown_and_bottomless_values_are_sealed():
    nested = ormsgpack.packb("A note")
    for _ in range(2000):
        nested = ormsgpack.packb(ormsgpack.Ext(7, nested))
    stored = [("msgpack", nested), ("msgpack", b"\x92\x01"), ("pickle", b"\xff"), ("new", b"{}")]
    for kind, content in [*stored, ("json", b"[" * 100_000)]:
        assert isinstance(values.decode(kind, content), values.Sealed)
