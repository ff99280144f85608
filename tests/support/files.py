"""Drives file memory through the memory tool, as a model would."""

from memwarden import MemoryTool
from tests.support.world import PLACE

NOTES = "/memories/notes.md"


class Files:
    def __init__(self, agent, source="chat-1", kind="user", **more):
        self.client, self.place = agent.client, PLACE | {"subject": more.pop("subject", "alice")}
        self.tool = MemoryTool(
            self.client, source={"kind": kind, "id": source}, **self.place, **more
        )

    def do(self, command, **arguments):
        return self.tool.call({"command": command, **arguments})

    def create(self, *lines, path=NOTES):
        return self.do("create", path=path, file_text="".join(f"{line}\n" for line in lines))

    def add(self, line, path=NOTES, at=None):
        at = len(self.lines(path)) if at is None else at
        return self.do("insert", path=path, insert_line=at, insert_text=f"{line}\n")

    def replace(self, old, new, path=NOTES):
        return self.do("str_replace", path=path, old_str=old, new_str=new)

    def read(self, path=NOTES):
        return self.client.read_file(path, **self.place)

    def lines(self, path=NOTES):
        return self.read(path)["text"].splitlines()

    def paths(self):
        return [each["path"] for each in self.read("/memories")["files"]]
