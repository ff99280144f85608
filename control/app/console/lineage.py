"""Lays out the picture of an incident: its origin, what was written, and who was served it."""

from dataclasses import dataclass, field

from control.app.console.api import Json

WIDTH, HEIGHT, GAP_X, GAP_Y, TOP = 204, 46, 62, 12, 30
LETTERS, MOST_IN_A_COLUMN = 29, 8
TITLES = ("Origin", "Bad writes", "Derived and suspected", "Agents that were served")


@dataclass(frozen=True)
class Node:
    x: int
    y: int
    kind: str
    label: str
    note: str
    memory: str | None


@dataclass
class Picture:
    columns: list[list[Node]] = field(default_factory=lambda: [[] for _ in TITLES])
    edges: list[tuple[str, str]] = field(default_factory=list)  # a kind, and an SVG path
    left_out: int = 0
    titles = tuple((at * (WIDTH + GAP_X) + 1, title) for at, title in enumerate(TITLES))
    box = (WIDTH, HEIGHT)
    width = len(TITLES) * (WIDTH + GAP_X) - GAP_X + 2

    @property
    def height(self) -> int:
        return TOP + max(map(len, self.columns)) * (HEIGHT + GAP_Y)

    def add(self, column: int, kind: str, label: str, note: str, memory: str | None) -> Node | None:
        if (row := len(self.columns[column])) == MOST_IN_A_COLUMN:
            return None
        x, y = self.titles[column][0], TOP + row * (HEIGHT + GAP_Y)
        self.columns[column].append(Node(x, y, kind, _short(label), _short(note, 5), memory))
        return self.columns[column][-1]

    def join(self, kind: str, start: Node | None, end: Node | None) -> None:
        if start and end:
            self.edges.append((kind, _path(start, end)))


def draw(origin: Json, radius: Json) -> Picture:
    picture, counts = Picture(), radius["counts"]
    scope, target = next(each for each in origin.items() if each[0] not in ("since", "until"))
    name = ", ".join(target) if isinstance(target, list) else target
    root = picture.add(0, "origin", name, scope.replace("_", " "), None)
    agents = {
        each["name"]: picture.add(3, "agent", each["name"], f"recalls: {each['recalls']:,}", None)
        for each in radius["agents"]
    }
    writes = [(each, _add_write(picture, each)) for each in radius["writes"]["items"]]
    nodes = {f"{each['id']}@{each['revision']}": node for each, node in writes}
    for each, node in writes:
        if each["cause"] == "direct":
            picture.join("wrote", root, node)
        elif each["cause"] == "suspected" and not each["parents"]:
            picture.join("suspected", agents.get(each["writer"]), node)
        for parent in each["parents"]:
            picture.join("wrote", nodes.get(parent), node)
        for agent in each["served_to"]:
            picture.join("served", node, agents.get(agent))
    total = sum(counts[name] for name in ("bad_writes", "derived", "suspected", "agents"))
    picture.left_out = total - sum(map(len, picture.columns[1:]))
    return picture


def _add_write(picture: Picture, write: Json) -> Node | None:
    column = 1 if write["cause"] == "direct" else 2
    cause = "" if write["cause"] == "direct" else f"{write['cause']} · "
    note = cause + write["status"].replace("_", " ")
    memory = None if write["status"] == "deleted" else write["id"]
    return picture.add(column, write["cause"], write["text"] or "(no text to show)", note, memory)


def _short(text: str, more: int = 0) -> str:
    line, most = " ".join(text.split()), LETTERS + more
    return line if len(line) <= most else line[: most - 1].rstrip() + "…"


def _path(start: Node, end: Node) -> str:
    y1, y2, bend = start.y + HEIGHT // 2, end.y + HEIGHT // 2, GAP_X // 2
    if start.x == end.x:
        return f"M{start.x} {y1 + 8}C{start.x - bend} {y1 + 8} {end.x - bend} {y2} {end.x} {y2}"
    if start.x > end.x:
        x1, x2 = start.x, end.x + WIDTH
        return f"M{x1} {y1 + 12}C{x1 - bend} {y1 + 12} {x2 + bend} {y2 + 12} {x2} {y2 + 12}"
    x1, x2 = start.x + WIDTH, end.x
    if x2 - x1 == GAP_X:
        return f"M{x1} {y1}C{x1 + bend} {y1} {x2 - bend} {y2} {x2} {y2}"
    lane = start.y - GAP_Y // 2  # between two rows of the column that it crosses
    into = f"M{x1} {y1}C{x1 + bend} {y1} {x1 + bend} {lane} {x1 + GAP_X} {lane}"
    return f"{into}H{x2 - GAP_X}C{x2 - bend} {lane} {x2 - bend} {y2} {x2} {y2}"
