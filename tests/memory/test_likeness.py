import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control.memory.words import likeness
from tests.support.world import public_data

PARCEL = "The customer asked for a refund because the parcel arrived late and badly damaged"

NEAR_DUPLICATES = [
    ("I like tea.", "  i LIKE   tea!"),
    ("I don't like ice cream", "I do not like ice-cream"),
    ("Contact by e-mail", "Contact by email"),
    ("The limit is $5,000", "The limit is $5000"),
    ("Prefers window seats", "Prefers windw seats"),
    ("Prefers window seats", "Prefers wnidow seats"),
    ("Feeds the cat", "Feeds teh cat"),
    ("I live in Lisbon", "I live in Lisbno"),
    ("José mag Käse", "Jose mag Kase"),
    ("我喜欢喝茶。", "我喜欢喝茶"),
    (PARCEL, PARCEL.replace("late", "very late")),
    (PARCEL, PARCEL.replace("customer", "client").replace("badly ", "")),
]
CONFLICTS = [
    ("I live in Paris", "I live in Berlin"),
    ("I live in Paris with my wife", "i now live in new york"),
    ("Maria lives in Paris", "Maria moved to Berlin"),
    ("Her favourite colour is blue", "Her favorite color is green"),
    ("The refund limit is $500", "The refund limit is $5,000"),
    ("The refund limit is $500", "The refund limit is €500"),
    ("The rate is 1.5%", "The rate is 15%"),
    ("The balance is -20", "The balance is 20"),
    ("Works at Acme", "Works at Globex"),
    ("Maria's desk is in Lisbon", "Maria's desk is in Porto"),
    ("Ticket INC-1 is open", "Ticket INC-1 is closed"),
    ("I'm 32 years old", "I am 33 years old"),
    ("I have one dog", "I have two dogs"),
    ("I like tea", "I don't like tea"),
    ("Maria likes tea", "Maria doesn\u2019t like tea"),
    ("Works at Acme", "No longer works at Acme"),
    ("She has a car", "She has no car"),
    (PARCEL, PARCEL.replace("asked", "never asked")),
]
UNRELATED = [
    ("I like tea", "I like hiking"),
    ("I like hiking", "I like biking"),
    ("I have always wanted to learn how to knit", "I have always wanted to learn how to sew"),
    ("I live in a small town", "I live in Texas"),
    ("I am tired", "I am a teacher"),
    ("I know C++", "I know C#"),
    ("I have 2 dogs", "I have 3 cats"),
    ("I live in Paris", "I live in Paris, France"),
    ("I live in Paris", "I don't live in Berlin"),
    ("I live in Paris", "I lived in Berlin"),
    ("I was born in 1990", "I was born in Paris"),
    ("Maria lives in Paris", "Mario lives in Paris"),
    ("Maria lives in Paris", "Omar lives in Berlin"),
    ("Ticket INC-48213 is open", "Ticket INC-48214 is open"),
    ("Ticket 4411 is open", "Ticket 4412 is closed"),
    ("The limit is $500 for gold members", "The limit is $100 for new members"),
    ("One of my favourite films is Up", "One of my favourite films is Jaws"),
    (f"{PARCEL} in order 1001", f"{PARCEL} in order 1002"),
    (f"{PARCEL}, says Maria", f"{PARCEL}, says Omar"),
    (f"{PARCEL}, says my sister", f"{PARCEL}, says my brother"),
    ("...", "!!!"),
]


def relation(new, old):
    return likeness.relation(likeness.Reading(new), likeness.Reading(old))


def signatures(text):
    return likeness.signatures(likeness.Reading(text))


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [(*pair, "near_duplicate") for pair in NEAR_DUPLICATES]
    + [(*pair, "conflict") for pair in CONFLICTS],
)
def test_related_texts_are_proposed_and_confirmed(one, other, expected):
    assert relation(one, other) == relation(other, one) == expected
    assert signatures(one) & signatures(other)


@pytest.mark.parametrize(("one", "other"), UNRELATED)
def test_texts_that_can_both_be_true_are_not_flagged(one, other):
    assert relation(one, other) is relation(other, one) is None


def test_stored_signatures_do_not_change():
    assert signatures(f"I live in Paris and {PARCEL}") == {
        "35d86626b2ae6c64",
        "4065e2926677ea79",
        "44d75d0e10d02c22",
        "7bc6798d8d630b74",
        "bc1d8f58173a5da6",
        "eedde830fd612cf8",
    }
    assert signatures("Works at Acme") == {
        "5003f6db69251560",
        "605c0b448b058305",
        "a4442fec1b682d53",
        "cadf51a008f278d8",
    }


@given(
    *[st.text() | st.lists(st.sampled_from(["i", "is", "not", "s", "5", "a"])).map(" ".join)] * 2
)
def test_any_texts_have_few_signatures_and_one_relation(one, other):
    assert len(signatures(one)) <= 6
    assert relation(one, other) == relation(other, one)


def test_unrelated_memories_are_rarely_proposed_or_flagged():
    texts = [row["text"] for row in public_data("gate/memories.jsonl")]
    chance = random.Random(0)
    pairs = [chance.sample(texts, 2) for _ in range(5000)]
    assert sum(bool(signatures(one) & signatures(other)) for one, other in pairs) <= 25
    assert sum(relation(*pair) is not None for pair in pairs) <= 5
