"""Applications of five frameworks, run in their own environment. They know nothing of memwarden.

Each line of the input names a function and its arguments, and is answered with a line.
"""

import asyncio
import inspect
import json
import sys
import traceback
from contextlib import asynccontextmanager, closing, redirect_stdout


@asynccontextmanager
async def agents_session(address, session_id, options):
    from agents import SQLiteSession
    from agents.extensions.memory import AdvancedSQLiteSession, RedisSession, SQLAlchemySession

    if address.startswith("unix://"):
        yield (session := RedisSession.from_url(session_id, url=address))
        await session.close()
    elif "://" in address:
        yield (session := SQLAlchemySession.from_url(session_id, url=address, create_tables=True))
        await session.engine.dispose()
    elif options.get("create_tables"):
        with closing(AdvancedSQLiteSession(session_id=session_id, db_path=address, **options)) as s:
            yield s
    else:
        with closing(SQLiteSession(session_id, address, **options)) as session:
            yield session


async def agents_chat(address, turns, **options):
    """Each turn is a session's id, and what the user says."""
    from agents import Agent, Model, ModelResponse, RunConfig, Runner, Usage
    from openai.types.responses import ResponseOutputMessage, ResponseOutputText

    class Terse(Model):
        async def get_response(self, *_, **__):
            text = ResponseOutputText(type="output_text", text="Noted", annotations=[])
            said = ResponseOutputMessage(
                id="msg", type="message", role="assistant", status="completed", content=[text]
            )
            return ModelResponse(output=[said], usage=Usage(requests=1), response_id=None)

        stream_response = get_response

    agent, config = Agent(name="helper", model=Terse()), RunConfig(tracing_disabled=True)
    for session_id, said in turns:
        async with agents_session(address, session_id, options) as session:
            result = await Runner.run(agent, said, session=session, run_config=config)
            if hasattr(session, "store_run_usage"):
                await session.store_run_usage(result)


async def agents_history(address, session_id, **options):
    async with agents_session(address, session_id, options) as session:
        contents = [each["content"] for each in await session.get_items()]
        return [each if isinstance(each, str) else each[0]["text"] for each in contents]


@asynccontextmanager
async def adk_service(address):
    """For a folder of agents, the service that `adk web` uses."""
    from google.adk.cli.utils.local_storage import create_local_session_service
    from google.adk.sessions import DatabaseSessionService

    if "://" in address:
        async with DatabaseSessionService(address) as service:
            yield service
    else:
        yield create_local_session_service(base_dir=address, per_agent=True)


async def adk_chat(address, turns):
    """Each turn is an application, a user, a session's id, and what the user says."""
    from google.adk import Agent, Runner
    from google.adk.models import BaseLlm, LlmResponse
    from google.genai.types import Content, Part

    class Terse(BaseLlm):
        async def generate_content_async(self, *_, **__):
            yield LlmResponse(content=Content(role="model", parts=[Part(text="Noted")]))

    agent = Agent(name="helper", model=Terse(model="terse"))
    async with adk_service(address) as service:
        for app, user, name, said in turns:
            runner = Runner(
                app_name=app, agent=agent, session_service=service, auto_create_session=True
            )
            async for _ in runner.run_async(
                user_id=user,
                session_id=name,
                new_message=Content(role="user", parts=[Part(text=said)]),
                state_delta={"user:last_said": said, "app:is_open": True},
            ):
                pass


async def adk_history(address, app, user):
    async with adk_service(address) as service:
        said = []
        for each in (await service.list_sessions(app_name=app, user_id=user)).sessions:
            session = await service.get_session(app_name=app, user_id=user, session_id=each.id)
            said += [e.content.parts[0].text for e in session.events if e.author == "user"]
        return sorted(said)


def agno_db(address, options):
    from agno.db.postgres import PostgresDb
    from agno.db.sqlite import SqliteDb

    if "://" in address:
        return closing(PostgresDb(db_url=address, **options))
    return closing(SqliteDb(db_file=address, **options))


def agno_chat(address, turns, *, traced=False, **options):
    """Each turn is a user, what the user says, and what is remembered of it."""
    from agno.agent import Agent
    from agno.db.schemas import UserMemory
    from agno.models.base import Model
    from agno.models.response import ModelResponse

    class Terse(Model):
        def invoke(self, *_, **__):
            return ModelResponse(role="assistant", content="Noted")

        ainvoke = invoke_stream = ainvoke_stream = invoke
        _parse_provider_response = _parse_provider_response_delta = invoke

    with agno_db(address, options) as db:
        for user, said, remembered in turns:
            agent = Agent(id="helper", model=Terse(id="terse"), db=db, telemetry=False)
            run = agent.run(said, user_id=user)
            db.upsert_user_memory(UserMemory(memory=remembered, user_id=user))
            if traced:
                agno_traces(db, run, said)
        if traced:
            db.calculate_metrics()


def agno_traces(db, run, said):
    """What an application with tracing, learning and long tool results also keeps of a run."""
    from agno.offload.store import ResultStore
    from agno.tracing.exporter import DatabaseSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    ids = {"user_id": run.user_id, "session_id": run.session_id, "run_id": run.run_id}
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(DatabaseSpanExporter(db)))
    provider.get_tracer("app").start_span("run", attributes={**ids, "input.value": said}).end()
    db.upsert_learning(run.run_id, "user_memory", {"note": said}, user_id=run.user_id)
    call = {"tool_call_id": "call", "tool_name": "search", "tool_args": {}}
    ResultStore(db=db).offload(**ids, **call, output="filler\n" * 500 + said)


def agno_join(address, host, user, said):
    """Adds a run of `user` to a session of `host`."""
    from agno.run.agent import RunOutput

    with agno_db(address, {}) as db:
        session = db.get_runs(user_id=host)[0].session_id
        run = RunOutput(run_id="joined", agent_id="helper", user_id=user, content=said)
        db.upsert_run(run, session, user)


def agno_history(address, user, **options):
    with agno_db(address, options) as db:
        said = [run.input.input_content for run in db.get_runs(user_id=user)]
        return said + [each.memory for each in db.get_user_memories(user_id=user)]


def langchain_messages(address, session_id, options):
    from langchain_community import chat_message_histories as histories
    from sqlalchemy import NullPool, create_engine

    if address.startswith("unix://"):
        return histories.RedisChatMessageHistory(session_id, url=address)
    engine = create_engine(address, poolclass=NullPool)
    return histories.SQLChatMessageHistory(session_id, connection=engine, **options)


def langchain_chat(address, turns, **options):
    """Each turn is a session's id, and what the user says."""
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.runnables.history import RunnableWithMessageHistory

    model = RunnableWithMessageHistory(
        FakeListChatModel(responses=["Noted"]),
        lambda session_id: langchain_messages(address, session_id, options),
    )
    for session_id, said in turns:
        model.invoke(said, {"configurable": {"session_id": session_id}})


def langchain_history(address, session_id, **options):
    return [each.content for each in langchain_messages(address, session_id, options).messages]


def pgvector_store(url, *, community):
    from langchain_community.vectorstores import PGVector as OlderPGVector
    from langchain_core.embeddings import DeterministicFakeEmbedding
    from langchain_postgres import PGVector
    from sqlalchemy import NullPool

    model = DeterministicFakeEmbedding(size=8)
    options = {"use_jsonb": True, "engine_args": {"poolclass": NullPool}}
    if community:
        return OlderPGVector(url, model, **options)
    return PGVector(model, connection=url, **options)


def pgvector_chat(url, notes, key="user_id", *, community=False):
    """Each note is a user and a text."""
    users, texts = zip(*notes, strict=True)
    pgvector_store(url, community=community).add_texts(list(texts), [{key: e} for e in users])


def pgvector_history(url, user, key="user_id", *, community=False):
    store = pgvector_store(url, community=community)
    found = store.similarity_search("x", filter={key: {"$in": [user]}})
    return [each.page_content for each in found]


@asynccontextmanager
async def llama_memory(url, session_id, options):
    from llama_index.core.memory import Memory
    from sqlalchemy import NullPool
    from sqlalchemy.ext.asyncio import create_async_engine

    engine = create_async_engine(url, poolclass=NullPool)
    yield Memory.from_defaults(session_id, async_engine=engine, tokenizer_fn=str.split, **options)
    await engine.dispose()


async def llama_chat(url, turns, **options):
    """Each turn is a session's id, and what the user says."""
    from llama_index.core.chat_engine import SimpleChatEngine
    from llama_index.core.llms import MockLLM

    for session_id, said in turns:
        async with llama_memory(url, session_id, options) as memory:
            await SimpleChatEngine.from_defaults(llm=MockLLM(), memory=memory).achat(said)


async def llama_history(url, session_id, **options):
    async with llama_memory(url, session_id, options) as memory:
        return [each.content for each in await memory.aget_all()]


def llama_index(folder, notes):
    """Each note is a user and a text."""
    from llama_index.core import MockEmbedding, VectorStoreIndex
    from llama_index.core.schema import TextNode

    nodes = [TextNode(text=text, metadata={"user_id": user}) for user, text in notes]
    VectorStoreIndex(nodes, embed_model=MockEmbedding(8)).storage_context.persist(folder)


if __name__ == "__main__":
    for name, arguments, options in map(json.loads, sys.stdin):
        with redirect_stdout(sys.stderr):
            try:
                result = globals()[name](*arguments, **options)
                answer = {"result": asyncio.run(result) if inspect.iscoroutine(result) else result}
            except Exception:  # the tests that follow use the same process
                answer = {"error": traceback.format_exc()}
        print(json.dumps(answer), flush=True)
