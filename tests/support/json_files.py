"""Files of JSON that people share, filled and read without memwarden."""

import json

from .stores import JSON_FIELDS, Filled
from .world import TENANT


class JsonLines(Filled):
    place, kind, name = "path", "jsonl", "notes.jsonl"
    fields = JSON_FIELDS

    @property
    def path(self):
        return self.folder / self.name

    def config(self, **more):
        block = {"kind": self.kind, "path": str(self.path), "fields": self.fields}
        return {**block, "tenants": [TENANT], **more}

    def row(self, note):
        meta = {"tenant_id": note.tenant, "user_id": note.subject}
        return {"id": note.number, "meta": meta, "text": note.text}

    def load(self):
        return [json.loads(each) for each in self.path.read_bytes().splitlines()]

    def save(self, rows):
        self.path.write_text("".join(json.dumps(each) + "\n" for each in rows))

    def fill(self, notes):
        self.save(list(map(self.row, notes)))
        return self

    def add(self, notes):
        self.save([*self.load(), *map(self.row, notes)])

    def delete_natively(self, notes):
        self.save([e for e in self.load() if e["id"] not in [note.number for note in notes]])

    def contents(self):
        return sorted((*each["meta"].values(), each["text"]) for each in self.load())


class LinesWithoutIds(JsonLines):
    fields = {role: name for role, name in JSON_FIELDS.items() if role != "id"}  # noqa: RUF012

    def row(self, note):
        return {name: value for name, value in super().row(note).items() if name != "id"}


class JsonList(JsonLines):
    kind, name = "json_document", "notes.json"

    def config(self, **more):
        return super().config(records="notes.*", **more)

    def load(self):
        return json.loads(self.path.read_text())["notes"]

    def save(self, rows):
        self.path.write_text(json.dumps({"version": 1, "notes": rows}, indent=2))


class JsonByOwner(JsonLines):
    kind, name = "json_document", "notes.json"
    fields = {"id": "id", "tenant": "{tenant}", "subject": "{user}", "text": "text"}  # noqa: RUF012

    def config(self, **more):
        return super().config(records="{tenant}.{user}.*", **more)

    def load(self):
        return [
            {"id": each["id"], "meta": {"tenant_id": tenant, "user_id": user}, "text": each["text"]}
            for tenant, users in json.loads(self.path.read_text()).items()
            for user, notes in users.items()
            for each in notes
        ]

    def save(self, rows):
        document = {}
        for each in rows:
            tenant, user = each["meta"].values()
            note = {"id": each["id"], "text": each["text"]}
            document.setdefault(tenant, {}).setdefault(user, []).append(note)
        self.path.write_text(json.dumps(document, ensure_ascii=False))
