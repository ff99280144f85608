"""Applications that use the real mem0, Chroma and Qdrant packages. Runs in their environment.

Each connection is a new process. Its first line of JSON opens a store, each further line calls a
method of it, and an empty line ends the process. The argument is the Chroma server's folder.
"""

import importlib
import json
import os
import socketserver
import subprocess
import sys
import time
import traceback

import chromadb
import mem0.memory.main
import mem0.vector_stores.chroma
import mem0.vector_stores.milvus
import mem0.vector_stores.qdrant
import model
import qdrant_server
from milvus_lite import server_manager_instance
from qdrant_client import QdrantClient, models

PORT, CHROMA_PORT, QDRANT_PORT, MODEL_PORT = 7000, 8000, 6333, 7001


class Application:
    def __getattr__(self, name):
        return getattr(self.real, name)

    def close(self):
        pass


class Chroma(Application):
    def __init__(self, collection, path=None, metadata=None, database=chromadb.DEFAULT_DATABASE):
        if database != chromadb.DEFAULT_DATABASE:
            admin = chromadb.AdminClient(chromadb.PersistentClient(path).get_settings())
            if database not in [each["name"] for each in admin.list_databases()]:
                admin.create_database(database)
        self.client = (
            chromadb.PersistentClient(path, database=database)
            if path
            else chromadb.HttpClient("127.0.0.1", CHROMA_PORT)
        )
        self.real = self.client.get_or_create_collection(
            collection, metadata=metadata, embedding_function=None
        )

    def drop(self):
        self.client.delete_collection(self.real.name)

    def close(self):
        self.client.close()


class Qdrant(Application):
    def __init__(self, collection, path=None):
        self.name = collection
        self.real = QdrantClient(path=path) if path else QdrantClient("127.0.0.1", port=QDRANT_PORT)
        if not self.real.collection_exists(collection):
            self.real.create_collection(collection, models.VectorParams(size=8, distance="Euclid"))
        if path:  # SQLite's own default, which Debian's build changes
            for each in self.real._client.collections.values():
                each.storage.storage.execute("PRAGMA secure_delete = OFF")
                each.storage.storage.execute("PRAGMA synchronous = OFF")

    def add(self, points, wait=True):
        self.real.upsert(self.name, [models.PointStruct(**each) for each in points], wait=wait)

    def optimize(self, **how):
        self.real.update_collection(self.name, optimizers_config=models.OptimizersConfigDiff(**how))

    def remove(self, ids):
        self.real.delete(self.name, ids)

    def points(self):
        return self.real.scroll(self.name, limit=100_000, with_vectors=True)[0]

    def nearest(self, vector):
        return self.real.query_points(self.name, vector, limit=1).points[0]


class Mem0(Application):
    def __init__(self, config):
        self.real = mem0.Memory.from_config(config)
        self.on_milvus = config["vector_store"]["provider"] == "milvus"
        if self.on_milvus:  # Milvus Lite reopens them released, and mem0 does not load them
            client = self.real.vector_store.client
            for name in client.list_collections():
                client.load_collection(name)

    def entities(self, user_id):
        found = self.real.entity_store.list(filters={"user_id": user_id}, top_k=1000)
        return sorted(each.payload["data"] for each in found[0])

    def timed(self, method, **arguments):
        start = time.perf_counter()
        getattr(self.real, method)(**arguments)
        return time.perf_counter() - start

    def close(self):
        if self.on_milvus:
            server_manager_instance.release_all()


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        if worker := os.fork():
            os.waitpid(worker, 0)
            self.wfile.write(b"ended\n")
            return
        try:
            self.work()
        finally:
            os._exit(0)

    def work(self):
        application = None
        while line := self.rfile.readline().strip():
            name, arguments, options = json.loads(line)
            try:
                if application is None:
                    application, result = globals()[name](*arguments, **options), None
                else:
                    result = getattr(application, name)(*arguments, **options)
                reply = json.dumps({"result": result}, default=as_json)
            except Exception:
                reply = json.dumps({"error": traceback.format_exc()})
            self.wfile.write(f"{reply}\n".encode())
        if application:
            application.close()


def as_json(value):
    return value.tolist() if hasattr(value, "tolist") else value.model_dump(mode="json")


def main(chroma_folder):
    # spaCy's English model, with which mem0 finds entities, is not on PyPI.
    mem0.memory.main.extract_entities = model.entities_in
    mem0.memory.main.extract_entities_batch = lambda texts: list(map(model.entities_in, texts))
    os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{MODEL_PORT}/v1"
    for module in ("mem0.embeddings.openai", "mem0.llms.openai", "openai.resources.chat"):
        importlib.import_module(module)  # once, before the forks
    address = ["--host", "127.0.0.1", "--port", str(CHROMA_PORT)]
    subprocess.Popen(["chroma", "run", "--path", chroma_folder, *address])
    for server in (model.server(MODEL_PORT), qdrant_server.server(QDRANT_PORT)):
        if not os.fork():
            server.serve_forever()
    socketserver.ForkingTCPServer(("127.0.0.1", PORT), Connection).serve_forever()


if __name__ == "__main__":
    main(sys.argv[1])
