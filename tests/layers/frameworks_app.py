"""Applications of four frameworks, run in their own environment. They know nothing of memwarden.

Each line of the input names a function and its arguments, and is answered with a line.
"""

import asyncio
import inspect
import json
import sys
from contextlib import closing, redirect_stdout


async def agents_chat(path, turns):
    """Each turn is a session's id, and what the user says."""
    from agents import SQLiteSession

    for session_id, said in turns:
        with closing(SQLiteSession(session_id, path)) as session:
            reply = {"role": "assistant", "content": "Noted"}
            await session.add_items([{"role": "user", "content": said}, reply])


async def agents_history(path, session_id):
    from agents import SQLiteSession

    with closing(SQLiteSession(session_id, path)) as session:
        return [each["content"] for each in await session.get_items()]


async def adk_chat(url, turns):
    """Each turn is an application, a user, a session's id, and what the user says."""
    from google.adk.events import Event, EventActions
    from google.adk.sessions import DatabaseSessionService
    from google.genai.types import Content, Part

    async with DatabaseSessionService(url) as service:
        for app, user, name, said in turns:
            session = await service.create_session(app_name=app, user_id=user, session_id=name)
            content = Content(role="user", parts=[Part(text=said)])
            actions = EventActions(state_delta={"user:last_said": said})
            event = Event(author="user", invocation_id=name, content=content, actions=actions)
            await service.append_event(session, event)


async def adk_history(url, app, user):
    from google.adk.sessions import DatabaseSessionService

    async with DatabaseSessionService(url) as service:
        said = []
        for each in (await service.list_sessions(app_name=app, user_id=user)).sessions:
            session = await service.get_session(app_name=app, user_id=user, session_id=each.id)
            said += [event.content.parts[0].text for event in session.events]
        return sorted(said)


def agno_chat(path, turns):
    """Each turn is a user, what the user says, and what is remembered of it."""
    from agno.agent import Agent
    from agno.db.schemas import UserMemory
    from agno.db.sqlite import SqliteDb
    from agno.models.base import Model
    from agno.models.response import ModelResponse

    class Terse(Model):
        def invoke(self, *_, **__):
            return ModelResponse(role="assistant", content="Noted")

        ainvoke = invoke_stream = ainvoke_stream = invoke
        _parse_provider_response = _parse_provider_response_delta = invoke

    with closing(SqliteDb(db_file=path)) as db:
        for user, said, remembered in turns:
            agent = Agent(id="helper", model=Terse(id="terse"), db=db, telemetry=False)
            agent.run(said, user_id=user)
            db.upsert_user_memory(UserMemory(memory=remembered, user_id=user))


def agno_history(path, user):
    from agno.db.sqlite import SqliteDb

    with closing(SqliteDb(db_file=path)) as db:
        said = [run.input.input_content for run in db.get_runs(user_id=user)]
        return said + [each.memory for each in db.get_user_memories(user_id=user)]


def llama_index(folder, notes):
    """Each note is a user and a text."""
    from llama_index.core import MockEmbedding, VectorStoreIndex
    from llama_index.core.schema import TextNode

    nodes = [TextNode(text=text, metadata={"user_id": user}) for user, text in notes]
    VectorStoreIndex(nodes, embed_model=MockEmbedding(8)).storage_context.persist(folder)


if __name__ == "__main__":
    for name, arguments, options in map(json.loads, sys.stdin):
        with redirect_stdout(sys.stderr):
            result = globals()[name](*arguments, **options)
            result = asyncio.run(result) if inspect.iscoroutine(result) else result
        print(json.dumps({"result": result}), flush=True)
