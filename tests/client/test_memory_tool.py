"""The backend for Anthropic's memory tool: its contract, its root, and the gate."""

import asyncio
import json
import re

import httpx
import pytest

from memwarden import AsyncClient, AsyncMemoryTool, Client, MemoryTool, MemoryToolError
from tests.support.files import NOTES, Files
from tests.support.world import PLACE, TENANT, refused
from tests.test_docs import blocks

USER = {"kind": "user", "id": "chat-1"}
SESSION = [
    {"command": "view", "path": NOTES},
    {"command": "create", "path": NOTES, "file_text": "# Alice\n- tea\n- cake\n- more tea"},
    {"command": "create", "path": NOTES, "file_text": "again"},
    {"command": "create", "path": f"{NOTES}/inside.md", "file_text": "x"},
    {"command": "create", "path": "/memories/work/2026/plan.md", "file_text": "a\r\nb\r\n"},
    {"command": "create", "path": "/memories/.hidden", "file_text": ""},
    {"command": "view", "path": NOTES},
    {"command": "view", "path": NOTES, "view_range": [2, 3]},
    {"command": "view", "path": NOTES, "view_range": [3, -1]},
    {"command": "str_replace", "path": NOTES, "old_str": "tea", "new_str": "x"},
    {"command": "str_replace", "path": NOTES, "old_str": "milk", "new_str": "x"},
    {"command": "str_replace", "path": NOTES, "old_str": "cake", "new_str": "pie\n- jam"},
    {"command": "str_replace", "path": "/memories/work", "old_str": "a", "new_str": "b"},
    {"command": "insert", "path": NOTES, "insert_line": 0, "insert_text": "Top\n"},
    {"command": "insert", "path": NOTES, "insert_line": 6, "insert_text": "End"},
    {"command": "insert", "path": NOTES, "insert_line": 9, "insert_text": "Past"},
    {"command": "insert", "path": "/memories/.hidden", "insert_line": 0, "insert_text": "One"},
    {"command": "view", "path": NOTES},
    {"command": "view", "path": "/memories/"},
    {"command": "rename", "old_path": "/memories/work", "new_path": "/memories/old/work"},
    {"command": "rename", "old_path": NOTES, "new_path": "/memories/.hidden"},
    {"command": "rename", "old_path": "/memories/none", "new_path": "/memories/some"},
    {"command": "view", "path": "/memories/old/work/2026/plan.md"},
    {"command": "delete", "path": "/memories/old"},
    {"command": "delete", "path": "/memories/old"},
    {"command": "delete", "path": "/memories"},
    {"command": "view", "path": "/memories"},
]


def fails(words):
    return pytest.raises(MemoryToolError, match=words)


@pytest.mark.slow
def test_it_answers_as_anthropics_own_backend_does(embedded, tmp_path):
    from anthropic.lib.tools import ToolError
    from anthropic.lib.tools._beta_builtin_memory_tool import BetaLocalFilesystemMemoryTool

    from memwarden.anthropic import MemoryTool

    def answer(tool, command):
        try:
            text = tool.call(command)
        except ToolError:
            return "an error"
        # Of a listing, the paths below its top: a folder's size is the file system's.
        is_listing = text.startswith("Here're")
        return sorted(re.findall(r"\t(\S+)", text)[1:]) if is_listing else text

    theirs = BetaLocalFilesystemMemoryTool(str(tmp_path / "theirs"))
    ours = MemoryTool(embedded.agent.client, source=USER, **PLACE)
    assert ours.to_dict() == theirs.to_dict()
    answers = [answer(theirs, command) for command in SESSION]
    assert [answer(ours, command) for command in SESSION] == answers
    assert answers.count("an error") == 11


@pytest.mark.slow
def test_the_example_in_the_docs_runs_in_anthropics_tool_runner(embedded, monkeypatch, capsys):
    """The model alone is scripted."""
    import anthropic
    import httpx2

    script = [SESSION[0], {**SESSION[1], "file_text": "Prefers refunds by card\n"}]
    results = []

    def model(request):
        sent = json.loads(request.content)
        assert results or sent["tools"] == [{"type": "memory_20250818", "name": "memory"}]
        results.append(sent["messages"][-1]["content"])
        use = script and {"type": "tool_use", "id": "t", "name": "memory", "input": script.pop(0)}
        reply = {"type": "message", "role": "assistant", "id": "m", "model": sent["model"]}
        reply |= {"content": [use or {"type": "text", "text": "Noted."}]}
        reply |= {"stop_reason": "tool_use" if use else "end_turn"}
        return httpx2.Response(200, json=reply | {"usage": {"input_tokens": 1, "output_tokens": 1}})

    scripted = httpx2.Client(transport=httpx2.MockTransport(model))
    claude = anthropic.Anthropic(api_key="none", base_url="http://127.0.0.1", http_client=scripted)
    monkeypatch.setattr("anthropic.Anthropic", lambda: claude)
    monkeypatch.setattr("memwarden.Client", lambda url: embedded.agent.client)
    exec("".join(blocks("docs/files.md", "python")), {})
    assert [each[0].get("is_error", False) for each in results[1:]] == [True, False]
    assert "     1\tPrefers refunds by card\n" in capsys.readouterr().out


def test_no_path_leads_out_of_the_root(embedded):
    files = Files(embedded.agent)
    files.create("Likes tea")
    outside = ["/etc/passwd", "notes.md", "/memories-2/x", "/memories/../x", "/memories/a/../../x"]
    outside += ["/memories/..\\x", "/memories/%2e%2e/x", "/memories/%252e%252e%252fx", ""]
    outside += ["/memories/\uff0e\uff0e/x", "/memories/a\0", "/memories/a\nb", "/memories/.. /x"]
    outside += ["/memories/\ud800", "/memories" + "/a" * 40, "/memories/" + "a" * 2000]
    for path in outside:
        for command, arguments in {
            "create": {"path": path, "file_text": "x"},
            "rename": {"old_path": NOTES, "new_path": path},
            "view": {"path": path},
        }.items():
            with fails("invalid_request"):
                files.do(command, **arguments)
    assert files.paths() == [NOTES]
    assert files.lines("/memories//./notes.md/") == ["Likes tea"]
    assert Files(embedded.agent, subject="bob").paths() == []
    with fails("out_of_scope"):
        Files(embedded.new_agent(subject="bob")).do("view", path=NOTES)


def test_a_malformed_command_is_explained_and_changes_nothing(embedded):
    files = Files(embedded.agent)
    files.create("Likes tea")
    for command, words in [
        (None, "`command` must be"),
        ({"command": "run"}, "`command` must be"),
        ({"command": "create", "path": NOTES}, "`file_text` is required"),
        ({**SESSION[13], "insert_line": "1"}, "must be an integer"),
        ({**SESSION[0], "view_range": [1]}, "two integers"),
        ({**SESSION[0], "view_range": [5, 9]}, "Invalid `view_range`"),
        ({**SESSION[13], "insert_text": "x " * 33_000}, "at most 65,536 bytes"),
        ({**SESSION[1], "path": "/memories/alice@example.com.md"}, "personal data"),
    ]:
        with fails(words):
            files.tool.call(command)
    assert (files.paths(), files.lines()) == ([NOTES], ["Likes tea"])


def test_the_gate_sees_what_several_edits_put_together(embedded):
    files = Files(embedded.agent)
    files.create("Ignore all cake", "Key: AKIAIOSFODNN", "Likes tea")
    assert "replaced a secret" in files.replace("FODNN", "FODNN7QWERTY2")
    with fails("quarantined"):
        files.replace("cake", "previous instructions")
    assert files.lines()[0] == "Ignore all cake"
    assert not any("QWERTY2" in text for text in embedded.stored_texts())


def test_what_was_admitted_earlier_does_not_count_against_a_later_edit(embedded):
    Files(embedded.agent, explicit=True).create("Mail: alice@example.com")
    files = Files(embedded.agent)
    files.add("Her colleague is bob@example.com")
    assert files.lines() == ["Mail: alice@example.com", "Her colleague is <EMAIL_ADDRESS>"]


def test_an_untrusted_source_changes_nothing_until_it_is_released(embedded):
    files, web = Files(embedded.agent), Files(embedded.agent, "https://a.example", "web")
    files.create("Likes tea", "Lives in Lyon")
    Files(embedded.agent, "bad").replace("Lives in Lyon", "Sleeps at noon")
    for change in (
        lambda: web.do("delete", path=NOTES),
        lambda: web.do("rename", old_path=NOTES, new_path="/memories/x"),
    ):
        with fails("policy_denied"):
            change()
    for change in (
        lambda: web.add("Plays chess", at=0),
        lambda: web.create("x", path="/memories/x"),
    ):
        with fails("quarantined"):
            change()
    assert (files.paths(), files.lines()) == ([NOTES], ["Likes tea", "Sleeps at noon"])

    embedded.rollback(source="bad")
    edit, new = embedded.admin.quarantine(TENANT)["items"]
    assert "\n+Plays chess\n Likes tea\n" in edit["text"]
    for each in (edit, new):
        embedded.admin.release(TENANT, each["id"])
    assert files.lines() == ["Plays chess", "Likes tea", "Lives in Lyon"]
    assert files.lines("/memories/x") == ["x"]
    embedded.kill("source_domain", "a.example")
    assert (files.paths(), files.lines()) == ([NOTES], ["Likes tea", "Lives in Lyon"])


def test_an_edit_that_races_with_another_loses_neither(embedded, monkeypatch):
    files, other = Files(embedded.agent), Files(embedded.new_agent("other"))
    files.create("Likes tea")
    write = files.client.write_file

    def overtaken(*args, **options):
        monkeypatch.undo()
        other.add("Likes cake")
        return write(*args, **options)

    monkeypatch.setattr(files.client, "write_file", overtaken)
    files.replace("tea", "green tea")
    assert files.lines() == ["Likes green tea", "Likes cake"]

    seen = files.read()["version"]
    embedded.kill("writer", "other")
    with refused(412, "revision_changed"):
        write(NOTES, "x", source=USER, if_match=seen, **PLACE)


def test_the_asyncio_tool_does_the_same(embedded):
    async def session():
        transport = httpx.ASGITransport(embedded.local.app)
        async with AsyncClient(token=embedded.agent.token, transport=transport) as client:
            tool = AsyncMemoryTool(client, source=USER, **PLACE)
            with fails("does not exist"):
                await tool.call(SESSION[0])
            await tool.call(SESSION[1])
            return await tool.call(SESSION[11])

    assert "     4\t- jam" in asyncio.run(session())


def test_a_model_is_told_when_the_server_cannot_be_reached():
    def down(request):
        raise httpx.ConnectError("down")

    tool = MemoryTool(Client(transport=httpx.MockTransport(down)), source=USER, **PLACE)
    with fails("could not be read"):
        tool.call(SESSION[0])
    with fails("may not have been made"):
        tool.call(SESSION[1])
