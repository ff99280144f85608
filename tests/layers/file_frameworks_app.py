"""Applications that keep their memory in files, run in the frameworks' own environment.

Each has a function that stores turns, which are a user and what the user says, and one that reads a
user's back. They know nothing of memwarden.
"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path


def _strands_agent(folder, user, snapshots):
    from strands import Agent
    from strands.models import Model
    from strands.session import FileSessionManager, SnapshotSessionManager
    from strands.storage import LocalFileStorage

    class Noting(Model):
        update_config = structured_output = None

        def get_config(self):
            return {}

        async def stream(self, *arguments, **options):
            yield {"messageStart": {"role": "assistant"}}
            yield {"contentBlockDelta": {"delta": {"text": "Noted"}}}
            yield {"contentBlockStop": {}}
            yield {"messageStop": {"stopReason": "end_turn"}}

    if snapshots:
        sessions = SnapshotSessionManager(user, storage=LocalFileStorage(f"{folder}/.strands"))
    else:
        sessions = FileSessionManager(user, storage_dir=f"{folder}/sessions")
    return Agent(model=Noting(), session_manager=sessions, callback_handler=None)


def strands_store(folder, turns, snapshots=False):
    for user, said in turns:
        _strands_agent(folder, user, snapshots)(said)


def strands_read(folder, user, snapshots=False):
    messages = _strands_agent(folder, user, snapshots).messages
    return [each["content"][0]["text"] for each in messages if each["role"] == "user"]


def _history(folder, user):
    from langchain_community.chat_message_histories import FileChatMessageHistory

    Path(folder, "histories").mkdir(exist_ok=True)
    return FileChatMessageHistory(f"{folder}/histories/{user}.json")


def history_store(folder, turns):
    for user, said in turns:
        _history(folder, user).add_user_message(said)


def history_read(folder, user):
    return [each.content for each in _history(folder, user).messages]


def chats_store(folder, turns):
    from llama_index.core.llms import ChatMessage
    from llama_index.core.storage.chat_store import SimpleChatStore

    chats = SimpleChatStore.from_persist_path(path := f"{folder}/chat_store.json")
    for user, said in turns:
        chats.add_message(user, ChatMessage(role="user", content=said))
    # What `persist` does, without its serializer of messages, which fails on the pinned pydantic.
    Path(path).write_text(chats.model_dump_json(serialize_as_any=True))


def chats_read(folder, user):
    from llama_index.core.storage.chat_store import SimpleChatStore

    chats = SimpleChatStore.from_persist_path(f"{folder}/chat_store.json")
    return [each.content for each in chats.get_messages(user)]


def _index(folder):
    from llama_index.core import MockEmbedding, StorageContext, VectorStoreIndex
    from llama_index.core import load_index_from_storage as load
    from llama_index.core.node_parser import SentenceSplitter

    splitter = SentenceSplitter(tokenizer=str.split)
    parts = {"embed_model": MockEmbedding(8), "transformations": [splitter]}
    if not Path(folder, "storage").exists():
        return VectorStoreIndex([], **parts)
    return load(StorageContext.from_defaults(persist_dir=f"{folder}/storage"), **parts)


def index_store(folder, turns, key):
    from llama_index.core import Document

    index = _index(folder)
    for user, said in turns:
        index.insert(Document(text=said, metadata={key: user}))
    index.storage_context.persist(f"{folder}/storage")


def index_read(folder, user, key):
    """Through every node, so that one which is half gone fails."""
    index = _index(folder)
    nodes = index.as_retriever(similarity_top_k=100).retrieve("anything")
    assert len(index.ref_doc_info) == len(nodes)
    return [each.text for each in nodes if each.metadata[key] == user]


def other_indexes_store(folder, turns):
    from llama_index.core import Document, DocumentSummaryIndex, MockEmbedding
    from llama_index.core import SimpleKeywordTableIndex as Keywords
    from llama_index.core.llms import MockLLM
    from llama_index.core.node_parser import TokenTextSplitter
    from llama_index.core.settings import Settings

    class Words(Keywords):
        def _extract_keywords(self, text):
            return set(text.split())

    Settings.llm, Settings.embed_model = MockLLM(max_tokens=3), MockEmbedding(8)
    Settings.tokenizer = str.split
    Settings.transformations = [TokenTextSplitter(tokenizer=str.split)]
    documents = [Document(text=said, metadata={"user_id": user}) for user, said in turns]
    context = Words.from_documents(documents).storage_context
    DocumentSummaryIndex.from_documents(documents, storage_context=context)
    context.persist(f"{folder}/storage")


def other_indexes_read(folder):
    from llama_index.core import StorageContext, load_indices_from_storage

    context = StorageContext.from_defaults(persist_dir=f"{folder}/storage")
    indexes = load_indices_from_storage(context)
    return [sorted(e.metadata["user_id"] for e in each.ref_doc_info.values()) for each in indexes]


def faiss_store(folder, turns):
    from langchain_community.vectorstores import FAISS
    from langchain_core.embeddings import FakeEmbeddings

    texts, owners = [said for _, said in turns], [{"user_id": user} for user, _ in turns]
    FAISS.from_texts(texts, FakeEmbeddings(size=8), owners).save_local(f"{folder}/faiss_index")


def faiss_delete(folder, user):
    from langchain_community.vectorstores import FAISS
    from langchain_core.embeddings import FakeEmbeddings

    path = f"{folder}/faiss_index"
    index = FAISS.load_local(path, FakeEmbeddings(size=8), allow_dangerous_deserialization=True)
    index.delete([each.id for each in index.similarity_search("", 100, filter={"user_id": user})])
    index.save_local(path)


if __name__ == "__main__":
    for name, arguments, options in map(json.loads, sys.stdin):
        with redirect_stdout(sys.stderr):
            result = globals()[name](*arguments, **options)
        print(json.dumps({"result": result}), flush=True)
