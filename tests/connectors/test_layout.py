import pytest
from hypothesis import given
from hypothesis import strategies as st

from stores.contract import Person, StoreError
from stores.layout import Layout
from stores.layout_guess import guess_layouts

TEMPLATES = ["{tenant}/{subject}/", "mem:{tenant}:{subject}:", ":1:{subject}:{tenant}:"]
TEMPLATES += ["m/{tenant}-{subject}:", "{{tenant}:{subject}}:", "{tenant}/u={subject}|"]
OWNERS = st.tuples(*[st.text("ab:/-|.}", min_size=1, max_size=3)] * 2)


@given(st.sampled_from(TEMPLATES), st.lists(OWNERS, min_size=8, max_size=30, unique=True))
def test_a_safe_prefix_takes_in_no_other_and_names_its_owner(template, owners):
    layout = Layout(template)
    safe = [(p, (t, s)) for t, s in owners for p in layout.prefixes(Person(t, (s,)))[0]]
    for prefix, owner in safe:
        assert [whose for other, whose in safe if other.startswith(prefix)] == [owner]
        assert layout.owner(prefix + "a:b/c") == owner


@pytest.mark.parametrize(
    "template",
    ["mem:{subject}:*", "{subject} ", "{tenant}{subject}:",
     "{user}:{subject}:", "{tenant:{subject}:", "mem:"],
)  # fmt: skip
def test_a_layout_that_could_take_in_a_neighbour_is_refused(template):
    with pytest.raises(ValueError, match="the layout"):
        Layout(template)


@pytest.mark.parametrize(
    ("template", "its", "others"),
    [
        ("{tenant}/{subject}/", ["acme/u/x", "acme/x"], ["acme2/u/x", "x"]),
        ("{tenant}-{subject}/", ["acme-u/x"], ["acme-corp-u/x", "acme-corp.csv"]),
        ("{subject}-{tenant}/", ["u-acme/x"], ["u-corp-acme/x"]),
        ("{subject}:{tenant}:", ["u:acme:x"], ["u:globex:x", "x"]),
        ("mem:{subject}:", ["mem:u:x"], ["mem:x", "queue:u:x"]),
    ],
)
def test_which_keys_are_a_tenants(template, its, others):
    prefix, is_its = Layout(template).of_tenant("acme")
    assert [key for key in its + others if key.startswith(prefix) and is_its(key)] == its


def test_a_tenant_that_holds_the_separator_has_no_keys_to_delete():
    with pytest.raises(StoreError, match="nothing was touched"):
        Layout("{tenant}:{subject}:").of_tenant("acme:bob")


@pytest.mark.parametrize(
    ("paths", "layouts"),
    [
        ("alice/a bob/a .git/objects/a", ["{subject}/"]),
        ("acme/alice/a acme/bob/a", ["acme/{subject}/"]),
        ("acme/alice/a acme/bob/a globex/carol/a", ["{tenant}/{subject}/"]),
        ("alice/chats/a bob/chats/a bob/files/a", ["{subject}/"]),
        ("logs/2026/a users/7/x/a users/8/y/a users/8/z/a", ["users/{subject}/"]),
        ("acme/users/7/a globex/users/8/a", ["{tenant}/users/{subject}/"]),
        ("data/user_id=7/a data/user_id=8/a", ["data/user_id={subject}/"]),
        ("a b only/one/a", []),
        ("alice.md bob.md README.md all.jsonl img/logo.png", ["{subject}.md"]),
        ("notes/user_7.json notes/user_8.json", ["notes/user_{subject}.json"]),
        ("acme/users/7.md globex/users/8.md", ["{tenant}/users/{subject}.md"]),
        ("alice/a bob/a alice.md", ["{subject}/", "{subject}.md"]),
        ("alice/a bob/a todo.md plan.md", ["{subject}/"]),
        ("storage/docstore.json storage/index_store.json storage/graph_store.json", []),
        ("2026-01-30.md 2026-01-31.md MEMORY.md", []),
    ],
)
def test_a_layout_is_guessed(paths, layouts):
    assert guess_layouts(paths.split(), "/") == layouts


def test_whole_keys_are_guessed_in_each_namespace():
    keys = ["message_store:a@example.md", "message_store:b@example.md", "lock:1", "plain"]
    keys += ["user:7", "user:7:a", "user:8:a"]
    layouts = ["message_store:{subject}", "user:{subject}:", "user:{subject}"]
    assert guess_layouts(keys, ":", namespaces=True) == layouts
