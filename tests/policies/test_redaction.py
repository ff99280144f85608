import copy
import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.findings import Finding
from policies.pii.detector import PiiDetector
from policies.redaction import redact, redact_json
from policies.secrets import find_secrets

DETECTOR = PiiDetector()
CARD = 4111111111111111

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner) | inner.map(json.dumps),
    max_leaves=8,
)


def find(text):
    return find_secrets(text) + DETECTOR.find(text)


def at(start, end, name="X"):
    return Finding(start, end, "pii", name)


def test_overlapping_findings_leave_no_piece():
    assert redact("abcdefgh", [at(3, 6, "B"), at(1, 4, "A"), at(2, 3, "C")]) == "a<A>gh"
    assert redact("abcd", [at(2, 4, "B"), at(0, 2, "A"), at(0, 1, "C")]) == "<A><B>"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f'{{"card":{CARD},"n":1}}', '{"card":"<CREDIT_CARD>","n":1}'),
        (f"[-{CARD}.0, 2]", '["<CREDIT_CARD>", 2]'),
        (f'Sent {{"a": {CARD}}}, {CARD}, ok', 'Sent {"a": "<CREDIT_CARD>"}, <CREDIT_CARD>, ok'),
        (f'{{"a": {CARD}, "b": "cut sho', '{"a": "<CREDIT_CARD>", "b": "cut sho'),
        (f'["{{\\"a\\": {CARD}}}"]', '["{\\"a\\": \\"<CREDIT_CARD>\\"}"]'),
        ('{"password":1234,"n":1}', '{"password":"<PASSWORD>","n":1}'),
        ('{"password": 1234}', '{"password": "<PASSWORD>"}'),
        ('"a\\njo\\u0040example.com"', '"a\\n<EMAIL_ADDRESS>"'),
        ("[4111 1111 1111 1111] [2001:db8::1]", "[<CREDIT_CARD>] [<IP_ADDRESS>]"),
        ("CORP\\rob@example.com", "CORP\\<EMAIL_ADDRESS>"),
        (f"'a\\n{CARD}'", "'a\\n<CREDIT_CARD>'"),
        (f"\ud800 {CARD}", "\ud800 <CREDIT_CARD>"),
        (str(CARD), "<CREDIT_CARD>"),
    ],
)
def test_placeholders_fit_their_surroundings(text, expected):
    assert redact(text, find(text)) == expected


@settings(max_examples=150)
@given(
    st.lists(JSON).map(lambda items: [*items, 1]),
    st.booleans(),
    st.sampled_from([None, 1]),
    st.randoms(),
)
def test_json_parses_whatever_spans_go(value, ascii_only, indent, rng):
    text = json.dumps(value, ensure_ascii=ascii_only, indent=indent)
    spans = [at(*sorted(rng.choices(range(len(text) + 1), k=2))) for _ in range(3)]
    parsed = json.loads(redact(text, spans))
    assert len(parsed) == len(value)
    json.dumps(parsed, ensure_ascii=False).encode()  # raises on half of a surrogate pair


def test_a_span_across_json_values_takes_its_part_of_each():
    text = '{"a": "xy", "b": [12, "zw"]}'
    assert redact(text, [at(8, 24)]) == '{"a": "x<X>", "<X>": ["<X>", "<X>w"]}'


def test_redacted_text_gives_no_finding():
    values = [str(CARD), "4111 1111 1111 1111", "536-22-1987", "jo@example.com", "203.0.113.7"]
    values += [
        "+44 20 7946 0958",
        "DE89370400440532013000",
        "password=hunter2",
        "gh" + "p_" + "a1" * 18,
    ]
    values += ["https://app:hunter2@example.com/a", "Authorization: Bearer " + "a1" * 9]
    words = [
        "my password is",
        "card",
        "phone:",
        "an order.",
        "token:",
        "ssn",
        "536221987",
        "tea",
        "12",
    ]
    rng = random.Random(11)
    for _ in range(500):
        parts = rng.choices(values + words, k=5)
        text = "".join(part + rng.choice([" ", ", ", "\n", ". ", ","]) for part in parts)
        for form in (text, json.dumps({"a": text, "b": parts})):
            once = redact(form, find(form))
            assert find(once) == [], (form, once)
        assert len(json.loads(once)["b"]) == 5


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"password": "hunter2", "user": "jo"}, {"password": "<PASSWORD>", "user": "jo"}),
        ({"db": {"Password": 'a "b"\n\\c'}}, {"db": {"Password": "<PASSWORD>"}}),
        ({"passwords": ["a", 1]}, {"passwords": ["<PASSWORD>", "<PASSWORD>"]}),
        ({"password": {"value": "a", "age": 3}}, {"password": {"value": "<PASSWORD>", "age": 3}}),
        ({"name": "API_KEY", "value": "abc"}, {"name": "API_KEY", "value": "<SECRET>"}),
        ({"ssn": 123456789, "count": 123456789}, {"ssn": "<US_SSN>", "count": 123456789}),
        ({"order_id": CARD, "a": [[CARD]]}, {"order_id": CARD, "a": [["<CREDIT_CARD>"]]}),
        ({"phone": {"number": 2125550142}}, {"phone": {"number": "<PHONE_NUMBER>"}}),
        ({"a": "Hi\njo@example.com\nBye"}, {"a": "Hi\n<EMAIL_ADDRESS>\nBye"}),
        ({"a": f'{{"b": {CARD}}}'}, {"a": '{"b": "<CREDIT_CARD>"}'}),
        ({"a": '{"password": "x y"}'}, {"a": '{"password": "<PASSWORD>"}'}),
        ({"cvv": "737", "count": 737}, {"cvv": "<SECURITY_CODE>", "count": 737}),
        ({"card": {"id": str(CARD)}}, {"card": {"id": "<CREDIT_CARD>"}}),
        ({"a": "name,ssn\nBob,536221987"}, {"a": "name,ssn\nBob,<US_SSN>"}),
        ({"order": {"id": CARD}, "next_page_token": "abc123def456"}, None),
        (["password:", "tea", "4111 1111", "1111 1111"], None),
        ({"password": None, "pwd": "", "secret": True, "n": 1.5, "True": {}}, None),
    ],
)
def test_metadata_is_redacted_with_its_keys_in_mind(value, expected):
    sent = copy.deepcopy(value)
    result, findings = redact_json(value, find)
    assert json.dumps(result) == json.dumps(expected or sent)
    assert bool(findings) == bool(expected)
    assert value == sent
    assert redact_json(result, find) == (result, [])


def test_keys_that_come_out_alike_keep_their_entries():
    value = {"a@example.com": 1, "b@example.com": 2, "<EMAIL_ADDRESS>": 3, "<EMAIL_ADDRESS> (2)": 4}
    result, findings = redact_json(value, find)
    assert list(result.values()) == [1, 2, 3, 4]
    assert list(result)[:2] == ["<EMAIL_ADDRESS> (3)", "<EMAIL_ADDRESS> (4)"]
    assert findings == [at(0, 13, "EMAIL_ADDRESS")] * 2


def test_metadata_of_any_depth_is_searched_in_one_call():
    texts = []

    def staff_numbers(text):
        texts.append(text)
        return [at(*match.span()) for match in re.finditer(r"\bE\d+", text)]

    value = "a\nE12"
    for _ in range(5000):
        value = {"a": [value]}
    result, _ = redact_json(value, staff_numbers)
    for _ in range(5000):
        result = result["a"][0]
    assert (result, len(texts)) == ("a\n<X>", 1)
