"""Shows the stores that are in a folder or on a server, and adds them to the config file."""

import shlex
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import typer
from pydantic import TypeAdapter, ValidationError

from control.app.bootstrap import open_warden
from control.app.cli import output
from control.app.cli.session import Installation, Json, require_someone_to_ask
from control.app.cli.status import UsageError
from control.base.errors import SetupError
from control.base.inert import in_terminal
from control.base.inputs import Name
from control.core import presence
from control.core.settings.config import DEFAULT_FILE, INDEX, LEDGER, Config, Settings
from control.erasures.unmapped import configured
from stores import durable
from stores.contract import StoreError
from stores.discovery.blocks import as_toml, free_name, name_links, name_stores
from stores.discovery.covered import Configured
from stores.discovery.found import SAMPLE_SIZE, Found, Report, shown
from stores.discovery.search import UNKNOWN, Search
from stores.discovery.walk import address_of

_MOST_NAMED = 12  # places in one note


@dataclass
class Proposed:
    sections: dict[str, Json]  # of the config file: each has blocks by name
    rows: list[Json]  # one for each store
    skipped: list[Json]
    notes: list[str]
    attached: list[str]

    @property
    def has_blocks(self) -> bool:
        return bool(self.sections["stores"] or self.sections["links"])

    @property
    def toml(self) -> str:
        return "\n".join(
            as_toml(f"{section}.{name}", block)
            for section, blocks in self.sections.items()
            for name, block in blocks.items()
        )

    def as_json(self) -> Json:
        more = {"found": self.rows, "skipped": self.skipped, "attached": self.attached}
        return self.sections | more | {"notes": self.notes}


def look(search: Search, addresses: Sequence[str], kind: str | None = None) -> Report:
    for address in addresses:
        if not (kind or "://" in address or Path(address).exists()):
            raise UsageError(f"{address} is neither a file, a folder nor a URL.")
        try:
            search.insist_on(kind, address) if kind else search.look_at(address)
        except StoreError as error:
            raise ConnectionError(f"{shown(address)} could not be inspected: {error}.") from None
        except ValueError as error:  # an unknown kind, or a faulty recipe
            raise UsageError(f"{error}.") from None
    return search.finish()


def proposed(report: Report, settings: Settings) -> Proposed:
    stores = list(name_stores(report.stores, [LEDGER, INDEX, *settings.stores]))
    links = list(name_links(report.links, settings.links))
    pairs = list(zip(stores, report.stores, strict=True))
    notes = [f"{named.name}: {note}." for named, found in pairs for note in _to_confirm(found)]
    notes += (
        f"{each.name}: its secret is not in the config. Set {' and '.join(each.variables)}."
        for each in (*stores, *links)
        if each.variables
    )
    skipped = [
        {"address": shown(address), "place": each.place, "reason": each.reason}
        for address, each in dict.fromkeys(report.skipped)
    ]
    sections = {"stores": stores, "links": links}
    return Proposed(
        {name: {each.name: each.block for each in named} for name, named in sections.items()},
        [_row(named.name, found) for named, found in pairs],
        skipped,
        [*notes, *_not_mapped(skipped)],
        report.attached,
    )


def _to_confirm(found: Found) -> Iterator[str]:
    yield from found.notes
    fields, layout = found.block.get("fields"), found.block.get("layout")
    if threads := found.block.get("threads"):
        fields, layout = {"subject": "thread_id"}, threads.get("layout")
    if fields and layout and not found.by_session:
        yield f"{fields['subject']} is read as {layout}. Confirm the subject's part"


def _row(name: str, found: Found) -> Json:
    return {
        "store": name,
        "kind": found.block["kind"],
        "recipe": found.title or None,
        "place": found.place,
        "identifier": found.block.get("identifier", "subject"),
        "records": min(len(found.sample), SAMPLE_SIZE),
        "owners": len(found.owners),
        "has_more": len(found.sample) > SAMPLE_SIZE,
    }


def _not_mapped(skipped: list[Json]) -> Iterator[str]:
    groups = defaultdict[tuple[str, str], list[str]](list)
    for each in skipped:
        within = each["address"] if each["place"] else ""
        groups[each["reason"], within].append(each["place"] or each["address"])
    for (reason, within), places in sorted(groups.items(), key=lambda e: e[0][0] == UNKNOWN):
        listed = ", ".join(places[:_MOST_NAMED])
        if more := len(places[_MOST_NAMED:]):
            listed += f" and {more:,} more, which --json lists"
        yield f"{f'{within}: n' if within else 'N'}othing is proposed for {listed}: {reason}."


def show(found: Proposed) -> None:
    rows = [
        row
        | {"kind": row["recipe"] or row["kind"], "known_by": row["identifier"]}
        | {each: f"{row[each]:,}{'+' * row['has_more']}" for each in ("records", "owners")}
        for row in found.rows
    ]
    if rows:
        output.print_table(rows, ["store", "kind", "place", "records", "owners", "known_by"])
    for name, link in found.sections["links"].items():
        ends = (f"{t} ({column})" for end in ("from", "to") for t, column in link[end].items())
        output.say(
            f"Link {name}: {link['table']} in {shown(link['url'])} leads from {' to '.join(ends)}."
        )
    if found.attached:
        output.say(f"In the config already: {', '.join(found.attached)}.")
    for note in found.notes:
        output.say(note)


def print_blocks(found: Proposed) -> None:
    """Only the config goes to standard output, so that it can be appended to the file."""
    for line in found.toml.splitlines():
        print(in_terminal(line))
    for row in found.rows:
        more = " or more" * row["has_more"]
        output.note(
            f"{row['store']}: {row['records']:,}{more} record(s), {row['owners']:,}{more} owner(s)."
        )
    for note in found.notes:
        output.note(note)


def add_stores(
    installation: Installation,
    tenant: str,
    addresses: Sequence[str],
    recipes: Sequence[Path],
    *,
    purge: bool,
    yes: bool,
    as_json: bool,
) -> Proposed:
    _require_valid(tenant)
    file = installation.config or DEFAULT_FILE
    config = installation.load() if file.exists() else _without_a_file(installation, file)
    named = [
        e.recipe for e in config.settings.stores.values() if (e.recipe or "").endswith(".toml")
    ]
    own = [*dict.fromkeys([*own_recipes(recipes, config.base), *filter(None, named)])]
    search = Search(config.base, [tenant], _configured(config, tenant), recipes=own, purge=purge)
    found = proposed(look(search, addresses), config.settings)
    if found.has_blocks or found.attached:
        found.sections["folders"] = _folders(config, tenant, addresses)
    if not as_json:
        show(found)
    if found.toml:
        text = _extended(file, found.toml)
        if not yes:
            require_someone_to_ask("Nothing was written. Confirm with --yes.", as_json=as_json)
            typer.confirm(f"Add these to {file}?", abort=True, err=True)
        _save(file, text)
    return found


def next_steps(found: Proposed, config: Config, tenant: str) -> Iterator[str]:
    """From the config as it was read back."""
    settings = config.settings
    stores = [name for name in found.sections["stores"] if name in settings.stores]
    links = [name for name in found.sections["links"] if name in settings.links]
    yield f"The config has {len(stores):,} new store(s) and {len(links):,} new link(s)."
    if not all(settings.stores[name].purge for name in stores):
        yield "Without --purge, or `purge = true` in a block, a database keeps deleted bytes."
    types = {each.identifier for each in settings.stores_of(tenant).values()}
    types |= {type_ for each in settings.links_of(tenant).values() for type_ in each.from_}
    who = "--id email=ADDRESS" if "email" in types else "--subject ID"
    yield f"Next: memwarden erase --tenant {shlex.quote(tenant)} {who} --dry-run"


def own_recipes(files: Sequence[Path], base: Path) -> list[str]:
    return [address_of(each.resolve(), base) for each in files]


def _require_valid(tenant: str) -> None:
    """Or the file that is written would not load."""
    try:
        if TypeAdapter(Name).validate_python(tenant) == "*":
            raise UsageError("--tenant: name one tenant, as * is no wildcard.")
    except ValidationError as error:
        raise UsageError(f"--tenant: {error.errors()[0]['msg']}.") from None


def _configured(config: Config, tenant: str) -> Configured:
    settings = config.settings
    if (settings.database_url or settings.key_store_url) and presence.exists(config):
        with open_warden(config) as warden, warden.data.read() as connection:
            return configured(config, tenant, connection)
    return configured(config, tenant, None)


def _without_a_file(installation: Installation, file: Path) -> Config:
    if not (base := file.resolve().parent).is_dir():
        raise UsageError(f"The folder of {file} does not exist.")
    data_dir = (installation.data_dir or base / Settings().data_dir).resolve()
    return Config(settings=Settings(), base=base, data_dir=data_dir)


def _folders(config: Config, tenant: str, addresses: Collection[str]) -> Json:
    """Audits look through these for what is new."""
    known = config.settings.folders
    watched = [(config.base / e.path).resolve() for e in known.values() if tenant in e.tenants]
    names, blocks = set(known), {}
    for path in (Path(each).resolve() for each in addresses if "://" not in each):
        if path.is_dir() and not any(map(path.is_relative_to, watched)):
            watched.append(path)
            block = {"path": address_of(path, config.base), "tenants": [tenant]}
            blocks[free_name("application", names)] = block
    return blocks


def _extended(file: Path, blocks: str) -> str:
    """What the operator wrote stays as it is, comments and all."""
    old = file.read_bytes().decode() if file.exists() else ""
    text = f"{old.rstrip()}\n\n{blocks}" if old.strip() else blocks
    try:
        tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError:
        raise SetupError(
            f"{file} has its stores, links or folders in braces, so no block can be added. "
            "Give each a [heading] of its own."
        ) from None
    return text


def _save(file: Path, text: str) -> None:
    target = file.resolve()
    draft = target.with_name(f".{target.name}.new")
    try:
        # It may hold passwords that the operator put there.
        draft.touch(mode=target.stat().st_mode & 0o777 if target.exists() else 0o666)
        draft.write_bytes(text.encode())
        durable.replace(target, draft=draft)
    except OSError as error:
        raise SetupError(f"The config {file} cannot be written: {error.strerror}.") from None
