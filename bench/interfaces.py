"""Times the gate's routes, file memory, imports, exports and the SDK's wrappers, over HTTP.

Run it as `python -m bench.interfaces [PART...]`. It exits 1 if a target is missed. Each run draws
its own sentences from Synthetic-Persona-Chat.
"""

import json
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

from bench.comparing import Work, compare, report
from bench.installation import sentences
from bench.served import SOURCE, Served, place, remember_all, served, timed
from memwarden import MemoryTool

Results = Iterator[bool]


class Tenant:
    def __init__(self, server: Served, name: str) -> None:
        self.name, self.admin = name, server.admin
        self.agent = server.agent(server.tenant(name, []))
        self._numbers, said = count(), list(set(sentences()))
        self._said = cycle(random.sample(said, len(said)))
        self.plain = self.subject(100)

    def texts(self, number: int) -> list[str]:
        return list(islice(self._said, number))

    def subject(self, memories: int = 0) -> str:
        subject = f"person-{next(self._numbers)}"
        self.admin.record_consent(self.name, subject=subject, purpose="bench", granted=True)
        for left in range(memories, 0, -1000):
            remember_all(self.agent, subject, self.texts(min(left, 1000)))
        return subject

    def statement(self, subject: str) -> Any:
        return {**place(subject), "text": next(self._said), "source": SOURCE}

    def write(self) -> object:
        return self.agent.remember(**self.statement(self.plain))

    def recall(self) -> object:
        return self.agent.recall(**place(self.plain), query=next(self._said))

    def batch(self, size: int) -> Work:
        return lambda: remember_all(self.agent, self.subject(), self.texts(size))

    def lines(self, number: int) -> str:
        """Without the few sentences for which a file would be quarantined."""
        text = "\n".join(self.texts(number)) + "\n"
        while found := self.check(text)["findings"]:
            start, end = text.rfind("\n", 0, found[0]["start"]), text.index("\n", found[0]["start"])
            text = text[: start + 1] + text[end + 1 :]
        return text or self.lines(number)

    def check(self, text: str) -> Any:
        return self.agent.check(**place(self.plain), text=text, source=SOURCE)


def gate(tenant: Tenant) -> Results:
    agent, plain, subject = tenant.agent, tenant.plain, tenant.subject()
    admitted = [agent.admit(**tenant.statement(subject)) for _ in range(1000)]
    rows = [{"id": each["id"], "text": each["text"]} for each in admitted]
    foreign = [
        {"text": text, "source": {"kind": "web", "id": f"https://site{n}.example/page"}}
        for n, text in enumerate(tenant.texts(1000))
    ]

    def filtering(items: list[Any]) -> Work:
        def work() -> None:
            kept = agent.filter(items, **place(subject), include_untrusted=True)["memories"]
            assert len(kept) == len(items)

        return work

    def citing(number: int) -> Work:
        ids = [each["id"] for each in rows[:number]]
        return partial(agent.check_action, **place(subject), tool="refund", memories=ids)

    def admit() -> object:
        return agent.admit(**tenant.statement(plain))

    def checking(lines: int) -> Work:
        return lambda: tenant.check("\n".join(tenant.texts(lines)))

    large = partial(compare, rounds=7)
    yield compare("admit, against a write", admit, tenant.write, 1.2)
    yield compare("A gate check, against a write", checking(1), tenant.write, 1)
    yield large("A check of 1,000 lines, a line, against 100", *_sizes(checking), 1.5, times=10)
    yield compare("filter of 10, against a recall", filtering(rows[:10]), tenant.recall, 1.5)
    hundred, thousand = filtering(rows[:100]), filtering(rows)
    yield large("filter of 1,000, an item, against 100", thousand, hundred, 1.5, times=10)
    yield large("filter of 1,000 unadmitted, against admitted", filtering(foreign), thousand, 3)
    yield compare("A tool check of 10, against a recall", citing(10), tenant.recall, 1.5)
    yield large("A tool check of 1,000, an item, against 100", *_sizes(citing), 1.5, times=10)


class Files:
    """One subject's, through the memory tool."""

    def __init__(self, tenant: Tenant, files: int = 10, lines: int = 10, edits: int = 0) -> None:
        self.subject, self._numbers = tenant.subject(), count()
        self._tool = MemoryTool(tenant.agent, **place(self.subject), source=SOURCE)
        self._lines = cycle(tenant.lines(500).splitlines())
        self.text = f"Step 0.\n{tenant.lines(lines)}"
        self.run("create", "notes.md", file_text=self.text)
        self._step = 0
        for _ in range(files - 1):
            self.create()
        for _ in range(edits):
            self.edit()

    def run(self, command: str, name: str, **arguments: object) -> str:
        return self._tool.call({"command": command, "path": f"/memories/{name}", **arguments})

    def create(self) -> None:
        self.run("create", f"topics/n{next(self._numbers)}.md", file_text=next(self._lines))

    def view(self) -> None:
        assert f"Step {self._step}." in self.run("view", "notes.md")

    def edit(self) -> None:
        self._step += 1
        change = {"old_str": f"Step {self._step - 1}.", "new_str": f"Step {self._step}."}
        self.run("str_replace", "notes.md", **change)

    def listing(self) -> None:
        assert "topics/n0.md" in self.run("view", "")

    def rename(self) -> None:
        """There and back."""
        for old, new in (("topics", "themes"), ("themes", "topics")):
            self.run("rename", "", old_path=f"/memories/{old}", new_path=f"/memories/{new}")


def files(tenant: Tenant) -> Results:
    small, some, many = Files(tenant), Files(tenant, files=90), Files(tenant, files=900)
    old, long = Files(tenant, edits=1000), Files(tenant, lines=1000)

    def write_and_recall() -> object:
        return tenant.write(), tenant.recall()

    def check_and_edit() -> object:
        return tenant.check(long.text), small.edit()

    yield compare("Listing 900 files, a file, against 90", many.listing, some.listing, 1, times=10)
    renaming = "Renaming a folder of 90 files, a file, against a write"
    yield compare(renaming, some.rename, tenant.write, 0.5, rounds=3, times=180)
    yield compare("Creating a file, against a write", small.create, tenant.write, 2)
    yield compare("The same among 900 files, against 30", many.create, small.create, 1.5)
    yield compare("Viewing a file, against a recall", small.view, tenant.recall, 1.5)
    yield compare("The same among 900 files, against 50", many.view, small.view, 1.5)
    yield compare("The same after 1,000 edits, against none", old.view, small.view, 1.5)
    yield compare("The same of 1,000 lines, against 10", long.view, small.view, 3)
    yield compare("Editing a file, against a recall and a write", small.edit, write_and_recall, 2)
    yield compare("The same among 900 files, against 50", many.edit, small.edit, 1.5)
    yield compare("The same after 1,000 edits, against 50", old.edit, small.edit, 1.5)
    editing = "The same of 1,000 lines, against a small edit and their check"
    yield compare(editing, long.edit, check_and_edit, 2, rounds=7)


FORMATS: dict[str, Callable[[list[str]], str]] = {
    "json": lambda texts: json.dumps({"results": [{"memory": text} for text in texts]}),
    "jsonl": lambda texts: "\n".join(json.dumps({"text": text}) for text in texts),
    "markdown": lambda texts: "".join(f"# Note {n}\n\n{text}\n\n" for n, text in enumerate(texts)),
}


def imports(tenant: Tenant) -> Results:
    def importing(form: str, size: int) -> Work:
        def work() -> None:
            content, scope = FORMATS[form](tenant.texts(size)), place(tenant.subject())
            answer = tenant.agent.import_memories(content, file_format=form, **scope, source=SOURCE)
            assert len(answer["items"]) == size

        return work

    for form in FORMATS:
        what = f"Importing 300 as {form}, against a batch"
        yield compare(what, importing(form, 300), tenant.batch(300), 1.5, rounds=3)
    large, small = importing("jsonl", 3000), importing("jsonl", 300)
    yield compare("Importing 3,000, an entry, against 300", large, small, 1.5, rounds=1, times=10)


def exports(tenant: Tenant) -> Results:
    admin, few, many = tenant.admin, tenant.subject(300), tenant.subject(3000)
    references = count()

    def exporting(subject: str, regime: str = "gdpr") -> Work:
        def work() -> None:
            verified = {"type": "access", "regime": regime, "identity": {"method": "account"}}
            verified["reference"] = f"R-{next(references)}"
            request = admin.open_request(tenant.name, subject, **verified)["id"]
            admin.approve_request(tenant.name, request)
            assert len(admin.access_export(tenant.name, request)["memories"]) > 250
            assert admin.access_export(tenant.name, request, format="html")["content"]
            admin.close_request(tenant.name, request)

        return work

    few_rounds = partial(compare, rounds=3)
    plain, masked = exporting(many), exporting(many, "ccpa")
    yield few_rounds("Exporting 300, against their batch", exporting(few), tenant.batch(300), 1)
    yield few_rounds("Exporting 3,000, a memory, against 300", plain, exporting(few), 1.5, times=10)
    yield few_rounds("The same with California's masks, against none", masked, plain, 2.5)
    with ThreadPoolExecutor(1) as other:
        running, waits = other.submit(timed, masked), list[float]()
        while not running.done():
            waits.append(timed(tenant.write)[0])
    waiting = "A write's longest wait meanwhile, against that export"
    yield report(waiting, max(waits), running.result()[0], 0.25)


def wrappers(folder: Path) -> Results:
    """Each framework has its own environment, with a server beside it."""
    from tests.support import layers
    from tests.support.processes import BIN, ROOT

    for system in ("mem0", "langgraph"):
        printed = layers.run(
            system,
            layers.PINS / "sdk/beside_a_server.py",
            ROOT / "bench/wrappers.py",
            *(BIN / "memwarden", "serve", "--data-dir", folder / system),
            SYSTEM=system,
            FOLDER=folder / system,
            PYTHONPATH=f"{ROOT}:{ROOT / 'client'}",
            OPENAI_BASE_URL="http://127.0.0.1:7001/v1",
            stdin=json.dumps(random.sample(list(set(sentences())), 5000)),
        )
        ratios = [line for line in printed.splitlines() if "(target " in line]
        print(*ratios, sep="\n", flush=True)
        yield bool(ratios) and "MISSED" not in printed


def _sizes(work: Callable[[int], Work]) -> tuple[Work, Work]:
    return work(1000), work(100)


def main(asked: list[str]) -> int:
    parts = {each.__name__: each for each in (gate, files, imports, exports)}
    met: list[bool] = []
    with tempfile.TemporaryDirectory() as scratch, served(Path(scratch)) as server:
        for name in asked or [*parts, "wrappers"]:
            is_own = name == "wrappers"
            met += wrappers(Path(scratch)) if is_own else parts[name](Tenant(server, name))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
