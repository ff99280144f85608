import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control.base.inputs import MAX_IDENTIFIER_BYTES
from control.memory.imports.parsing import parse
from control.memory.imports.sections import MAX_CHARACTERS

NOTES = """\
---
title: Notes
# not a heading
---
Read this first.

# Billing

## Refunds ##
Up to $500.

```sh
# not a heading either
```

Refunds
-------
- Ask a manager.
  > # nor this
---

Shipping
========
Two days.
"""
SAMPLES = {
    "json": '[\n{"text": "Likes tea", "subject": 7},\n"Has a cat"\n]\n',
    "jsonl": '{"text": "Likes tea", "subject": 7}\n"Has a cat"\n',
    "markdown": NOTES,
}


def fields(content, kind):
    entries = list(parse(content, kind))
    assert [entry.error for entry in entries] == [None] * len(entries)
    return [entry.fields for entry in entries]


@pytest.mark.parametrize(
    "content",
    [
        '["tea"]',
        '[{"text": "tea"}]',
        '{" Text ": "tea"}',
        '{"items": [{"CONTENT": "tea"}]}',
        '{"Memories": ["tea"]}',
        '{"count": 1, "results": [{"memory": "tea"}]}',
    ],
)
def test_each_shape_of_json_gives_the_same_entry(content):
    assert fields(content, "json") == [{"text": "tea"}]


@pytest.mark.parametrize("number", ["1.10", "1e3", "-0", "9" * 200])
def test_a_number_as_an_id_keeps_its_spelling(number):
    line = '{"subject": N, "key": N, "source": {"id": N}, "metadata": {"Key": [1, 1.5]}}'
    assert fields(line.replace("N", number), "jsonl") == [
        {"subject": number, "key": number, "source": {"id": number}, "metadata": {"Key": [1, 1.5]}}
    ]


@pytest.mark.parametrize("kind", ["json", "jsonl"])
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("7", "an object or a string"),
        ('["Maria"]', "an object or a string"),
        ('{"subject": "Maria", "Subject ": "Omar"}', "same key twice"),
        ('{"metadata": {"Maria": 1, "Maria": 2}}', "same key twice"),
        ('{"text": "Maria", "memory": "Omar"}', "text twice"),
        ('{"subject": NaN}', "NaN"),
        ('{"metadata": 1e999}', "too large"),
        pytest.param('{"metadata": ' + "9" * 5000 + "}", "too large", id="long number"),
        pytest.param('{"metadata": ' + "[" * 99 + "]" * 99 + "}", "nested", id="deep"),
    ],
)
def test_a_bad_entry_spoils_only_itself(kind, bad, cause):
    content = f'["a", {bad}, "b"]' if kind == "json" else f'"a"\n{bad}\n"b"'
    first, second, third = parse(content, kind)
    assert (first.fields, second.fields, third.fields) == ({"text": "a"}, None, {"text": "b"})
    assert second.where == ("item 2" if kind == "json" else "line 2")
    assert cause in second.error
    assert "Maria" not in second.error


def test_a_broken_line_is_named_by_its_number():
    broken, deep, good = parse('\n{"text": "Maria\n\n' + "[" * 100_000 + '\n"a\u2028b"', "jsonl")
    assert broken.where == "line 2"
    assert broken.error == "The entry is not valid JSON at column 10: Unterminated string starting."
    assert "nested" in deep.error
    assert (good.where, good.fields) == ("line 5", {"text": "a\u2028b"})


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        ("jsonl", "\ufeff\n", "empty"),
        ("json", '["Maria",\n]', "comma"),
        ("json", '// Maria\n["a"]', "comment"),
        ("json", '["a",\nMaria]', "line 2, column 1"),
        ("json", SAMPLES["jsonl"], "JSON Lines"),
        ("json", '"Maria"', "an array or an object"),
        ("json", '{"items": [], "results": []}', "exactly one array"),
        ("json", '{"subject": "Maria", "items": ["a"]}', "subject beside its array"),
        ("jsonl", SAMPLES["json"], "Import it as JSON"),
        pytest.param("json", "[" * 100_000, "nested", id="deep json"),
        pytest.param("markdown", "- " * 100 + "a\n# Maria\nb", "nested", id="deep markdown"),
        pytest.param("markdown", "a\n" * MAX_CHARACTERS, "characters", id="too long"),
    ],
)
def test_an_unreadable_file_is_refused_before_any_entry(kind, content, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        parse(content, kind)
    assert "Maria" not in str(caught.value)


def test_markdown_gives_each_section_that_has_a_body():
    assert [(e.where, e.fields["key"], e.fields["text"]) for e in parse(NOTES, "markdown")] == [
        ("line 5", "(top)", "Read this first."),
        (
            "line 9",
            "Billing > Refunds",
            "Refunds\n\nUp to $500.\n\n```sh\n# not a heading either\n```",
        ),
        ("line 16", "Billing > Refunds (2)", "Refunds\n\n- Ask a manager.\n  > # nor this\n---"),
        ("line 22", "Shipping", "Shipping\n\nTwo days."),
    ]


@pytest.mark.parametrize(
    "text", ["Only text.", "---\nNot front matter.\n\n---", "---\na: open", "> a\n---"]
)
def test_markdown_without_headings_is_one_entry(text):
    assert fields(text, "markdown") == [{"text": text, "key": "(top)"}]


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("ending", ["\r\n", "\r", " \t\n"])
def test_a_file_as_editors_save_it_reads_like_a_clean_one(kind, ending):
    saved = "\ufeff" + f"\n{SAMPLES[kind]}\n\n".replace("\n\n", "\n\n\n").replace("\n", ending)
    assert fields(saved, kind) == fields(SAMPLES[kind], kind) != []


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(
    st.lists(st.fixed_dictionaries({"text": st.text(), "metadata": VALUES}), min_size=1),
    st.booleans(),
)
def test_what_was_written_as_json_is_read_back(records, escaped):
    lines = [json.dumps(record, ensure_ascii=escaped) for record in records]
    assert fields("\n".join(lines), "jsonl") == records
    assert fields(f"[{','.join(lines)}]", "json") == records


TITLES = st.sampled_from(["A", "A (2)", "A > A", "(top)", "", "é" * 600, "é" * 601])


@given(st.lists(st.tuples(st.integers(1, 6), TITLES)))
def test_every_section_keeps_its_body_under_a_key_of_its_own(headings):
    sections = [f"{'#' * level} {title}\nbody {n}" for n, (level, title) in enumerate(headings)]
    found = fields("\n".join(["intro", *sections]), "markdown")
    keys = {entry["key"] for entry in found}
    assert [entry["text"].split()[-1] for entry in found[1:]] == [*map(str, range(len(headings)))]
    assert len(keys) == len(found)
    assert all(0 < len(key.encode()) <= MAX_IDENTIFIER_BYTES for key in keys)


@given(st.text('{}[]":,1a#-=`>\n\r \t\0'), st.sampled_from(list(SAMPLES)))
def test_any_file_gives_entries_or_a_reason(content, kind):
    try:
        entries, reason = parse(content, kind), "The file was read."
    except ValueError as error:
        entries, reason = [], str(error)
    assert reason.startswith("The file")
    assert all((entry.fields is None) != (entry.error is None) for entry in entries)
