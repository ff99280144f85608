import pytest
from hypothesis import given
from hypothesis import strategies as st

from control.memory.words.entities import MAX_ENTITIES, MAX_QUERY_WORDS, entities, query_entities


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Maria manages Project Falcon", {"maria", "project falcon", "falcon"}),
        ("Project Falcon ships in March", {"project falcon", "falcon"}),
        ("Maria\u2019s desk is in Lisbon", {"maria", "lisbon"}),
        ("Call Dr. Ana Silva, Bob and O'Neil", {"ana silva", "ana", "silva", "bob", "o'neil"}),
        ("April's laptop came from eBay", {"april", "ebay"}),
        ("Works at Acme. Prefers tea. Refunds take a week.", {"acme"}),
        ("I'm off on Monday. Don't call. It's fine.", set()),
        ("Write to <EMAIL_ADDRESS> or <PHONE_NUMBER_2>", set()),
        ("INC-48213 duplicates #4411.", {"inc-48213", "#4411", "4411"}),
        ("order 112-4455667-99 and order 778812", {"112-4455667-99", "778812"}),
        ("mail Ana.B+x@Acme.com or @ana_b", {"ana.b+x@acme.com", "@ana_b"}),
        ("see https://www.acme.co.uk/help, e.g. today", {"acme.co.uk"}),
        ("paid $5000 or 12,500.75 on 2024-03-01 at 10:30, the 3rd time since 1999", set()),
        ("Она живёт в Москве", {"москве"}),
        ("met JOSÉ in Αθήνα", {"jose", "αθηνα"}),
        ("请联系Maria处理INC-48213问题", {"maria", "inc-48213"}),
    ],
)
def test_entities(text, expected):
    assert entities(text) == expected


@pytest.mark.parametrize(
    ("query", "entity"),
    [
        ("what about inc-48213?", "inc-48213"),
        ("who runs project falcon", "project falcon"),
        ("where is maria's desk", "maria"),
        ("ticket 4411", "4411"),
        ("josé", "jose"),
    ],
)
def test_a_query_in_lower_case_finds_the_entity(query, entity):
    assert entity in query_entities(query)


def test_identifiers_outlast_names_in_a_crowded_text():
    names = ", ".join(f"Z{a}{b}" for a in "abcdefgh" for b in "abcdefgh")
    found = entities(f"{names} saw INC-48213")
    assert len(found) == MAX_ENTITIES
    assert {"inc-48213", "zaa"} <= found


def test_a_long_query_is_bounded():
    query = " ".join(f"word{n}" for n in range(5000))
    assert len(query_entities(query)) <= MAX_ENTITIES + 2 * MAX_QUERY_WORDS


@given(st.text() | st.text("Aa1 .-#@'s<>\n"))
def test_a_text_as_a_query_finds_its_own_entities(text):
    found = entities(text)
    assert found <= query_entities(text)
    assert all(entity and entity == entity.casefold() for entity in found)
