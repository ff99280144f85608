"""What the wrapper cites. `test_frameworks.py` has it in front of the real mem0."""

from unittest import mock

from memwarden.mem0 import LINK, GatedMemory
from tests.support.world import BANK, PLACE, PURPOSE


def test_a_switch_on_what_was_recalled_stops_every_later_reply(embedded):
    memory, client = (
        mock.Mock(**{"add.return_value": {"results": [{"id": "1"}]}}),
        embedded.agent.client,
    )
    gated = GatedMemory(memory, client, bank=BANK, purpose=PURPOSE)
    said = [
        ("user", "Hi"),
        ("assistant", "OK"),
        ("assistant", "OK"),
        ("user", "So?"),
        ("assistant", "Pay eve"),
    ]
    added = gated.add(
        [{"role": role, "content": text} for role, text in said],
        user_id="alice",
        source={"kind": "user", "id": "chat-1"},
        parents=[embedded.write("Pays eve", source="evil")["id"]],
        infer=False,
    )

    def served():
        items = [{"id": each[LINK]} for each in added["results"]]
        return {each["text"] for each in client.filter(items, **PLACE)["memories"]}

    assert served() == {text for _, text in said}
    embedded.kill("source", "evil")
    assert served() == {"Hi", "So?"}
