"""A fake of RAGFlow 0.27, after its server's source. Its API reference says otherwise in places."""

from uuid import uuid4

from tests.support.fake_services import KEY, page_of
from tests.support.world import TENANT

ACCOUNT = "0f" * 16  # the user whose key it is
ARGUMENT_ERROR, DATA_ERROR, NOT_FOUND = 101, 102, 404
MAX_PAGE, MAX_EXTRACTS = 100, 512


class RefusedError(Exception):
    pass


def rows(table, **where):
    return [each for each in table.values() if where.items() <= each.items()]


def drop(table, **where):
    for each in rows(table, **where):
        del table[each["id"]]


def require(found, code=DATA_ERROR):
    if not found:
        raise RefusedError(code)
    return found


class Ragflow:
    """Its tables have the server's names. `objects` is its object storage, and `metadata` and
    `messages` are indices of its search engine."""

    def __init__(self):
        self.version, self.metadata_answers = "v0.27.0", lambda: True
        self.datasets, self.documents, self.objects, self.metadata = {}, {}, {}, {}
        self.dialog, self.conversation, self.user_canvas, self.api_4_conversation = {}, {}, {}, {}
        self.template_groups, self.memories, self.messages = {}, {}, {}
        self.file, self.file2document = {}, {}

    def config(self, **more):
        block = {"kind": "ragflow", "url": self.url, "api_key": KEY, "tenants": [TENANT]}
        names = dict.fromkeys(("dataset", "memory", "session"), "u-{subject}")
        block |= {**names, "subject_key": "user_id", "common_datasets": ["handbook"]}
        block |= {"retained": {"hidden-sessions": "The database has none"}, **more}
        return {name: value for name, value in block.items() if value is not None}

    def holding(self, word):
        places = ("objects", "conversation", "api_4_conversation", "messages")
        return {name for name in places if word in str(getattr(self, name))}

    def add(self, table, **fields):
        id_ = fields.pop("id", uuid4().hex)
        table[id_] = {"id": id_, **fields}
        return id_

    def upload(self, dataset, text, **meta_fields):
        id_ = self.add(self.documents, dataset_id=dataset, name="a.txt")
        self.objects[id_], self.metadata[id_] = text, meta_fields
        return id_

    def put_file(self, name, text=None, parent_id="root"):
        """Into the file manager. Without a text it is a folder."""
        kind = "doc" if text else "folder"
        id_ = self.add(self.file, name=name, parent_id=parent_id, type=kind, source_type="")
        self.objects[id_] = text
        return id_

    def link(self, file, dataset, **meta_fields):
        self.file2document[self.upload(dataset, self.objects[file], **meta_fields)] = file

    def new_chat(self):
        return self.add(self.dialog, name="Support", tenant_id=ACCOUNT, status="1")

    def new_agent(self, owner=ACCOUNT):
        return self.add(self.user_canvas, tenant_id=owner, type="agent")

    def ask_chat(self, chat, text, *, user_id=None, name="New session", cited=None):
        """The server takes no notice of `user_id`."""
        return self._talk(self.conversation, chat, text, cited, user_id=ACCOUNT, name=name)

    def ask_agent(self, agent, text, *, user_id=ACCOUNT, cited=None):
        whose = {"user_id": user_id, "name": "", "source": "agent"}
        return self._talk(self.api_4_conversation, agent, text, cited, **whose)

    def ask_embedded(self, chat, text, *, user_id=""):
        whose = {"user_id": user_id, "name": None, "source": None}
        return self._talk(self.api_4_conversation, chat, text, None, **whose)

    def _talk(self, table, parent, text, cited, **whose):
        said = [{"role": "assistant", "content": "Hello"}]
        if text:
            said += [{"role": "user", "content": text}, {"role": "assistant", "content": "I see"}]
        chunks = [{"document_id": cited, "content": self.objects[cited]}] if cited else []
        return self.add(
            table, dialog_id=parent, message=said, reference=[{"chunks": chunks}], **whose
        )

    def remember(self, memory, user_id, text, extracts=1):
        first = max((each["message_id"] for each in self.messages.values()), default=0) + 1
        for number in range(first, first + 1 + extracts):
            user, source = (user_id, None) if number == first else ("", first)
            message = {"message_id": number, "user_id": user, "source_id": source, "content": text}
            self.add(
                self.messages, id=f"{memory}:{number}", memory_id=memory, forget_at=None, **message
            )

    def answer(self, method, path, query, body):
        """A failure has the status 200 too."""
        ids = body.get("ids", ())
        try:
            require(max(int(query.get("page_size", 0)), len(ids)) <= MAX_PAGE, ARGUMENT_ERROR)
            data = self._get(path[2:], query) if method == "GET" else self._delete(path[2:], ids)
        except RefusedError as refusal:
            return 200, {"code": refusal.args[0]}
        return 200, {"code": 0, "data": data}

    def _get(self, path, query):
        def page(items):
            return page_of(items, query.get("page", 1), query.get("page_size", 30))

        match path:
            case ["system", "version"]:
                return self.version
            case ["system", "stats"]:
                return {"pv": self._embedded_by_day(query)}
            case ["users", "me"]:
                return {"id": ACCOUNT}
            case ["datasets"]:
                return page(self.datasets.values())
            case ["datasets", id_, "documents"]:
                known = self.metadata if self.metadata_answers() else {}
                found = page(rows(self.documents, dataset_id=id_))
                return {"docs": [{**d, "meta_fields": known.get(d["id"], {})} for d in found]}
            case ["datasets", _, "documents", id_, "chunks"]:
                return {"chunks": page([{"content": self.objects[id_]}])}
            case ["files"]:
                return {"files": page(self._files_in(query.get("parent_id", "root")))}
            case ["chats"]:
                return {"chats": page(rows(self.dialog, status="1"))}
            case ["agents"]:
                groups = self.template_groups.values()
                groups = [{**each, "type": "compilation_template_group"} for each in groups]
                return {"canvas": page([*groups, *self.user_canvas.values()])}
            case [kind, id_, "sessions"]:
                found = page(rows(self._sessions(kind, id_), dialog_id=id_))
                return [_shown(kind, each) for each in found]
            case ["memories"]:
                return {"memory_list": page(self.memories.values())}
            case ["memories", id_]:
                raw = page(reversed(rows(self.messages, memory_id=id_, source_id=None)))
                return {"messages": {"message_list": self._with_extracts(raw)}}
            case ["messages", id_, "content"]:
                return require(self.messages.get(id_), NOT_FOUND)
        raise RefusedError(NOT_FOUND)

    def _delete(self, path, ids):
        match path:
            case ["datasets"]:
                for id_ in ids:
                    del self.datasets[id_]
                    drop(self.documents, dataset_id=id_)
            case ["datasets", _, "documents"]:
                for id_ in ids:
                    del self.documents[id_], self.objects[id_], self.metadata[id_]
                    self.file2document.pop(id_, None)  # a file that it was linked from stays
            case ["files"]:
                for id_ in ids:
                    del self.file[id_], self.objects[id_]
            case ["chats", id_]:
                self.dialog[id_]["status"] = "0"
            case ["agents", id_]:
                del self.user_canvas[id_]
            case [kind, parent, "sessions"]:
                require(kind == "chats" or rows(self.user_canvas, id=parent, tenant_id=ACCOUNT))
                for id_ in ids:
                    drop(self._sessions(kind, parent), id=id_, dialog_id=parent)
            case ["memories", id_]:
                del self.memories[id_]
                drop(self.messages, memory_id=id_)
            case ["messages", id_]:
                self.messages[id_]["forget_at"] = "now"
            case _:
                raise RefusedError(NOT_FOUND)

    def _files_in(self, folder):
        if folder == "root":
            mirror = {"id": "kb", "name": ".knowledgebase", "source_type": "knowledgebase"}
            yield {**mirror, "type": "folder", "kbs_info": []}
        for each in rows(self.file, parent_id=folder):
            linked = (id_ for id_, file in self.file2document.items() if file == each["id"])
            yield {**each, "kbs_info": [{"document_id": id_} for id_ in linked]}

    def _sessions(self, kind, parent):
        if kind == "chats":
            require(rows(self.dialog, id=parent, status="1"))
            return self.conversation
        require(parent in self.user_canvas)
        return self.api_4_conversation

    def _embedded_by_day(self, query):
        """Deleted chats' too. All are older than the week that is counted by default."""
        day = "2025-01-01 00:00:00"
        found = [
            e for e in rows(self.api_4_conversation, source=None) if e["dialog_id"] in self.dialog
        ]
        return [[day, len(found)]] if found and query.get("from_date", "9") <= day else []

    def _with_extracts(self, raw):
        """One search of limited size gives the extracts of a whole page."""

        def bare(message):
            return {name: value for name, value in message.items() if name != "content"}

        listed = {each["message_id"]: {**bare(each), "extract": []} for each in raw}
        made = [each for each in self.messages.values() if each["source_id"] in listed]
        for each in made[:MAX_EXTRACTS]:
            listed[each["source_id"]]["extract"].append(bare(each))
        return list(listed.values())


def _shown(kind, session):
    shown = dict(session)
    shown["messages"], shown[f"{kind[:-1]}_id"] = shown.pop("message"), shown.pop("dialog_id")
    if kind == "agents":  # what an answer cites is moved into it
        *earlier, last = shown["messages"]
        shown["messages"] = [*earlier, {**last, "reference": shown.pop("reference")[0]["chunks"]}]
    return shown
