"""Makes an application's database and folder from a seed. Each record carries a marker of its own,
so that plain reads can tell whose records are live."""

import gzip
import json
import random
import re
import sqlite3
import unicodedata
import uuid
from contextlib import closing

from tests.support.world import TENANT

WORDS = ["will", "mark", "may", "rose", "john", "grant"]


def people(chance):
    """The subject, and others of the same kind whose ids are as close as a real one's could be."""
    word, number = chance.choice(WORDS), chance.randint(2, 40)
    address = f"{word}@example.org"
    unique = lambda: str(uuid.UUID(int=chance.getrandbits(128), version=4))  # noqa: E731
    return chance.choice(
        [
            (word, [f"{word}2", f"{word}.doe", f"st-{word}", f"{word}ie", "bob"]),
            (str(number), [f"{number}0", f"1{number}", str(number + 1), "99"]),
            (address, [f"x{address}", f"j.{address}", f"{address}.uk"]),
            (unique(), [unique() for _ in range(3)]),
            ("zo\u00eb-m\u00fcller", ["zoe-muller", "zo\u00eb", "zo\u00eb-m\u00fcllerin"]),
            ("582910473", ["5829104731", "582910474", "82910473"]),
        ]
    )  # fmt: skip


def spellings(subject):
    if re.fullmatch(r"[-0-9a-f]{36}", subject):
        return [subject.upper(), subject.replace("-", "")]
    if "@" in subject:
        return [subject.title(), subject.upper()]
    return [f"{subject}.0"] if subject.isdigit() else [unicodedata.normalize("NFD", subject)]


class Application:
    def __init__(self, folder, seed, *, is_tidy):
        """If it `is_tidy`, the mapping is right, and reaches all that is the subject's."""
        self.chance, self.is_tidy = random.Random(seed), is_tidy
        self.path, self.root = folder / "app.db", folder / "files"
        self.subject, self.others = people(self.chance)
        self.own, self.retained, self.bystanders = set(), set(), set()
        self.owners_of_the_subject = set()
        self.root.mkdir()
        with closing(sqlite3.connect(self.path)) as self.db, self.db:
            self.stores = {"db": self._database(), "files": self._folder()}

    def live(self):
        with closing(sqlite3.connect(self.path)) as db:
            text = "\n".join(db.iterdump())
        for file in filter(lambda each: each.is_file(), self.root.rglob("*")):
            content = file.read_bytes()
            text += (gzip.decompress(content) if file.suffix == ".gz" else content).decode()
        return set(re.findall(r"mk\d+q", text))

    def _marker(self, person, tenant=TENANT, *, is_retained=False):
        marker = f"mk{len(self.own) + len(self.retained) + len(self.bystanders)}q"
        is_own = (person, tenant) == (self.subject, TENANT)
        (self.bystanders if not is_own else self.retained if is_retained else self.own).add(marker)
        return marker

    def _maybe(self, odds=0.3):
        return not self.is_tidy and self.chance.random() < odds

    def _spelt(self, person):
        is_other = person == self.subject and self.chance.random() < 0.4
        return self.chance.choice(spellings(person)) if is_other else person

    def _nested(self, owner):
        once = json.dumps({"user_id": owner}, ensure_ascii=self.chance.random() < 0.5)
        deep = json.dumps({"a": [{"b": {"userId": owner}}]})
        return self.chance.choice([once, json.dumps(once), deep, json.dumps({"meta": once})])

    def _said(self, person):
        mention = f"I {self.subject} say that {self.subject} was there" * (person != self.subject)
        return f"{mention} and then {self.chance.getrandbits(80):x}."

    def _database(self):
        chance, db = self.chance, self.db
        frame = chance.choice(["{}", "{}", "{}:chat1", "user_{}"])
        key_of = chance.choice(
            [str, "t{}".format, lambda _: str(uuid.UUID(int=chance.getrandbits(128)))]
        )
        in_json, has_children = chance.random() < 0.3, chance.random() < 0.6
        db.execute(
            "CREATE TABLE runs(id INTEGER PRIMARY KEY, org, who, thread_id, quantity, body, marker)"
        )
        db.execute("CREATE TABLE steps(thread_id, marker)")
        db.execute("CREATE TABLE invoices(customer_id, marker)")
        db.execute("CREATE TABLE facts(id INTEGER PRIMARY KEY, tenant_id, user_id, marker)")
        db.execute("CREATE TABLE events(id INTEGER PRIMARY KEY, payload, marker)")
        db.execute("CREATE TABLE products(id INTEGER PRIMARY KEY, stock, about)")
        everyone = [(each, TENANT) for each in [self.subject, *self.others]]
        has_facts, has_events, has_strays = self._maybe(), self._maybe(), self._maybe()
        for number, (person, tenant) in enumerate([*everyone, (self.subject, "globex")] * 2, 1):
            is_own = (person, tenant) == (self.subject, TENANT)
            owner, thread = frame.format(self._spelt(person)), key_of(number + 100)
            if is_own and has_strays and chance.random() < 0.5:
                owner = chance.choice(
                    [frame.format(person.upper()), f"{person}|x", json.dumps([owner])]
                )
            self.owners_of_the_subject |= {owner} if is_own else set()
            who = json.dumps({"user": owner}) if in_json else owner
            row = (number, tenant, who, thread, chance.randint(1, 40), self._said(person))
            db.execute(
                "INSERT INTO runs VALUES (?,?,?,?,?,?,?)", (*row, self._marker(person, tenant))
            )
            if has_children:
                db.execute("INSERT INTO steps VALUES (?,?)", (thread, self._marker(person, tenant)))
            if tenant == TENANT:
                db.execute(
                    "INSERT INTO invoices VALUES (?,?)",
                    (person, self._marker(person, is_retained=True)),
                )
            if has_facts or not is_own:
                row = (tenant, self._spelt(person), self._marker(person, tenant))
                db.execute("INSERT INTO facts VALUES (NULL,?,?,?)", row)
            if tenant == TENANT and (has_events or not is_own):
                row = (self._nested(self._spelt(person)), self._marker(person))
                db.execute("INSERT INTO events VALUES (NULL,?,?)", row)
        about = "You will mark the rose in May, or John may grant 7 of 12"
        db.executemany("INSERT INTO products VALUES (?,?,?)", [(n, n, about) for n in range(1, 41)])
        if self._maybe(0.15):
            copy = "INSERT INTO events VALUES (NULL, OLD.body, OLD.marker)"
            db.execute(f"CREATE TRIGGER keep AFTER DELETE ON runs BEGIN {copy}; END")
        subject = "marker" if self._maybe(0.1) else "who.user" if in_json else "who"
        block = {
            "kind": "sql",
            "url": f"sqlite:///{self.path}",
            "table": "runs",
            "tenants": [TENANT, "globex"],
            "fields": {"id": "id", "tenant": "org", "subject": subject, "text": "body"},
            "retained": {"invoices": "Tax law"},
        }
        if frame != "{}" and not self._maybe(0.5):
            block["layout"] = frame.replace("chat1", "").format("{subject}")
        if not self._maybe(0.5):
            block["references"] = [
                {"table": "steps", "column": "thread_id", "to": "runs.thread_id"}
            ]
        return block

    def _folder(self):
        layout = self.chance.choice(["{subject}/", "users/{subject}/", "{subject}.md"])
        has_strays, lines = self._maybe(), []
        shared = self.chance.choice(["all.jsonl", "logs/all.jsonl.gz"])
        has_lines = self._maybe()
        for person in [self.subject, *self.others]:
            name = layout.format(subject=self._spelt(person))
            self._write(
                name + "a.txt" * name.endswith("/"), self._said(person) + self._marker(person)
            )
            if person == self.subject and has_strays:
                stray = self.chance.choice(["backup/user_{}.json", "archive/users/{}/a"])
                self._write(stray.format(person), self._marker(person))
            if person != self.subject or has_lines:
                lines.append(json.dumps({"data": self._nested(person), "m": self._marker(person)}))
        self._write(shared, "\n".join(lines))
        layout = "memory/{subject}/" if self._maybe(0.1) else layout
        return {"kind": "files", "path": str(self.root), "tenants": [TENANT], "layout": layout}

    def _write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        content = text.encode()
        (self.root / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
