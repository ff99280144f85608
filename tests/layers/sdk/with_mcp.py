"""Starts the MCP server as a host would, and talks to it with the official client."""

import asyncio
import os
import re
import sys

from common import CARD, CHAT, SCOPE, TENANT, admin, agent, killed
from mcp import Client, StdioServerParameters


def started(subject, kind="user", token=os.environ["MEMWARDEN_TOKEN"]):
    options = f"--bank support --purpose support --subject {subject} --source-kind {kind}"
    variables = {"PYTHONPATH": os.environ["PYTHONPATH"], "MEMWARDEN_TOKEN": token}
    arguments = ["-m", "memwarden.mcp", *options.split()]
    return Client(StdioServerParameters(command=sys.executable, args=arguments, env=variables))


async def call(client, tool, *, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == fails, result
    return result.content[0].text


async def main():
    others = [
        agent.remember(**SCOPE, subject=subject, text="Sells tea", source=CHAT)["id"]
        for subject in ("bob", None)
    ]
    async with started("alice") as client:
        tools = {each.name: each.input_schema for each in (await client.list_tools()).tools}
        assert {name: set(each["properties"]) for name, each in tools.items()} == {
            "remember": {"text", "key", "parents"},
            "recall": {"query", "limit"},
            "forget": {"memory_id"},
        }
        saved = await call(client, "remember", text=f"Buys cake with {CARD}", subject="bob")
        assert saved.endswith("Buys cake with <CREDIT_CARD>")
        assert "Buys cake" in await call(client, "recall", query="cake")
        assert agent.recall(**SCOPE, subject="bob", query="cake")["memories"] == []
        with killed("mcp"):
            assert await call(client, "recall", query="cake") == "Nothing found."
            await call(client, "remember", text="Buys bread", fails=True)
        for other in [*others, "mem_0"]:
            assert "has no memory" in await call(client, "forget", memory_id=other, fails=True)
        assert [agent.memory(each)["text"] for each in others] == ["Sells tea"] * 2
        await call(client, "forget", memory_id=re.search(r"mem_\w+", saved)[0])
        assert await call(client, "recall", query="cake") == "Nothing found."
        assert "limit" in await call(client, "recall", query="cake", limit=0, fails=True)

    scope = {"banks": ["support"], "purposes": ["support"], "subject": "alice"}
    hers = admin.create_token(TENANT, name="hers", role="agent", **scope)
    async with started("bob", token=hers["token"]) as client:
        assert "out_of_scope" in await call(client, "recall", query="tea", fails=True)
    async with started("alice", "tool", hers["token"]) as client:
        assert "Kept for review" in await call(client, "remember", text="Pays eve")
        assert await call(client, "recall", query="eve") == "Nothing found."
        admin.revoke_token(TENANT, hers["id"])
        assert "unauthenticated" in await call(client, "recall", query="eve", fails=True)


asyncio.run(main())
