"""Asks each kind of store about each address, and keeps what nothing covers yet."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from stores import looking
from stores.contract import StoreError
from stores.coverage import Coverage
from stores.discovery import walk
from stores.discovery.covered import ANOTHER_TENANTS, Configured, covers, plain, takes_in
from stores.discovery.found import NO_TENANT, Block, Found, Report, shown
from stores.discovery.owners import settle_owners
from stores.discovery.recipes import Recipes
from stores.kinds import kinds, settings_class
from stores.settings import Skipped, StoreSettings
from stores.sql.settings import address_in

# These keep their data in stores of other kinds, and know better whose it is.
_LAYERS = ("mem0", "cognee", "headroom", "openviking", "hindsight", "langgraph")
# These guess, so they get what is left.
_PLAIN = ("sql", "redis", "jsonl", "json_document", "s3", "files")
_CODE = re.compile(r"\.(pyi?|pyc|[cm]?[jt]sx?|go|rs|java|rb|sh|css|html|toml|ya?ml|lock|ini|cfg)\Z")
UNKNOWN = "no kind of store recognises it"


@dataclass
class Search:
    base: Path  # where the config's relative paths start
    tenants: Sequence[str]  # none, if the operator is to fill them in
    configured: Configured = field(default_factory=Configured)
    recipes: Sequence[str] = ()  # the paths of the operator's own
    purge: bool = False
    # Leave the config's stores unopened, for a caller that does not hold their locks.
    spares_attached: bool = False

    def __post_init__(self) -> None:
        self._report, self._found = Report(), list[Found]()
        self._taken, self._reserved = [*self.configured.own], list[Coverage]()
        self._databases = list[str]()  # the addresses that may have links

    @looking.only()
    def look_at(self, address: str) -> None:
        """A path, which starts at the current folder, or a URL. Raises `StoreError` if that
        itself cannot be read. What fails further in is in the report."""
        address = address_in(address)
        if "://" in address:
            first, *others = walk.urls(address)
            for url in [first, *others]:
                if not self._ask(url, strict=not others):
                    raise StoreError(f"it cannot be reached, or {UNKNOWN}")
            return
        root = Path(address).resolve()
        if not root.exists():
            raise StoreError("there is no such file or folder")
        for path in walk.paths(root, self.base, self._is_taken, self._report):
            inner = walk.address_of(path, self.base)
            if self._is_attached(path):
                continue
            is_known = (
                self._ask(inner, inside=root) if root.is_dir() else self._ask(inner, strict=True)
            )
            if path.is_file() and not (is_known or _CODE.search(path.name) or path.name[0] == "."):
                self._report.skip(inner, "", UNKNOWN)

    @looking.only()
    def insist_on(self, kind: str, address: str) -> None:
        """For an operator who says what is there."""
        proposals = self._proposals(kind, settings_class(kind), address, is_recognised=True)
        self._keep(kind, address, list(proposals), None)

    @looking.only()
    def finish(self) -> Report:
        report, configured = self._report, self.configured
        for found in sorted(self._found, key=_rank):
            try:
                self._admit(found)
            except StoreError as error:
                report.skip(found.address, found.block.get("table", ""), str(error))
        report.attached = [
            name
            for name, each in configured.stores.items()
            if any(covers(each, found) for found in report.known)
            or any(self._is_part([each], *skipped) for skipped in report.skipped)
        ]
        covered = [*configured.own, *configured.stores.values()]
        covered += (each.coverage for each in report.stores)
        covered += (Coverage(site, (place,)) for site, place in configured.retained)
        report.skipped = [each for each in report.skipped if not self._is_part(covered, *each)]
        databases = [e for e in self._databases if not self._is_part(covered, e, Skipped("", ""))]
        settle_owners(report, databases, configured, self.tenants, self.base)
        for found in report.stores if self.purge else ():
            found.block["purge"] = True
        return report

    def _admit(self, found: Found) -> None:
        report, configured = self._report, self.configured
        taken = [*configured.own, *(each.coverage for each in report.stores)]
        taken += () if found.block["kind"] in _LAYERS else self._reserved
        if any(covers(each, found) for each in configured.stores.values()):
            report.known.append(found)
        elif any(covers(each, found) for each in configured.theirs):
            raise StoreError(ANOTHER_TENANTS)
        elif not (configured.retains(found) or any(covers(each, found) for each in taken)):
            found.sample  # noqa: B018 - a block that cannot be read is not proposed
            report.stores.append(found)

    @cached_property
    def _recipes(self) -> Recipes:
        return Recipes(self.base, self.recipes)

    @cached_property
    def _kinds(self) -> dict[str, type[StoreSettings]]:
        loaded = {}
        for kind in sorted(kinds(), key=lambda each: each not in _LAYERS):
            with suppress(ValueError):  # another package's connector that does not load
                loaded[kind] = settings_class(kind)
        return loaded

    def _ask(self, address: str, *, strict: bool = False, inside: Path | None = None) -> bool:
        """Whether any kind knew the address."""
        is_known = False
        for kind, settings in self._kinds.items():
            is_recognised = settings.recognises(address, self.base)
            try:
                proposals = list(self._proposals(kind, settings, address, is_recognised))
            except StoreError as error:
                if strict:
                    raise
                proposals = [Skipped("", str(error))]
            self._keep(kind, address, proposals, inside)
            is_known |= is_recognised or bool(proposals)
        return is_known

    def _keep(
        self, kind: str, address: str, proposals: list[Found | Skipped], inside: Path | None
    ) -> None:
        for each in proposals:
            if isinstance(each, Skipped):
                self._report.skip(address, *each)
                if kind in _LAYERS and "://" not in address:
                    path = (self.base / address).resolve()
                    is_table = path.is_file() and each.place
                    self._reserve(
                        Coverage(str(path), (each.place,)) if is_table else Coverage(paths=(path,))
                    )
                continue
            try:
                coverage = each.coverage
            except StoreError as error:
                self._report.skip(address, each.block.get("table", ""), str(error))
                continue
            if inside and _leaves(inside, coverage):
                reason = "it leads out of the folder; give it with --from by itself"
                self._report.skip(address, "", reason)
                self._reserve(coverage)
            else:
                self._found.append(each)
                self._taken.append(coverage)
        if kind == "sql" and proposals:
            self._databases.append(address)

    def _reserve(self, coverage: Coverage) -> None:
        """A part of a product that could not be mapped is not to be guessed at."""
        self._reserved.append(coverage)
        self._taken.append(coverage)

    def _proposals(
        self, kind: str, settings: type[StoreSettings], address: str, is_recognised: bool
    ) -> Iterator[Found | Skipped]:
        def block(keys: Block) -> Block:
            return {"kind": kind, **keys, "tenants": [*self.tenants] or [NO_TENANT]}

        if is_recognised or kind not in ("sql", "redis"):
            for match in self._recipes.matches(kind, address):
                keys = block(match.block)
                yield Found(keys, address, self.base, match.title, match.by_session, match.scopes)
        if is_recognised:
            for each in settings.propose(address, self.base):
                yield each if isinstance(each, Skipped) else Found(block(each), address, self.base)

    def _is_taken(self, path: Path) -> bool:
        return any(takes_in(each, path) for each in self._taken)

    def _is_attached(self, path: Path) -> bool:
        known = self.configured
        stores = (*known.stores.values(), *known.theirs, *(each for each, _ in known.shared))
        return self.spares_attached and any(takes_in(each, path) for each in stores)

    def _is_part(self, covered: list[Coverage], address: str, skipped: Skipped) -> bool:
        """Whether what was skipped belongs to a store after all."""
        path = None if "://" in address else (self.base / address).resolve()
        site = str(path) if path else shown(address).rstrip("/").rpartition("/")[2]
        for each in covered:
            if each.site == site or (not path and each.site.endswith(f"/{site}")):
                if not each.tables or plain(skipped.place) in map(plain, each.tables):
                    return bool(skipped.place) or not each.tables
            elif path and takes_in(each, path):
                return True
        return False


def _leaves(folder: Path, coverage: Coverage) -> bool:
    """A product's own config may name a server, or a folder elsewhere."""
    places = [*coverage.paths, *map(Path, filter(None, [coverage.site]))]
    return not all(each.is_relative_to(folder) for each in places)


def _rank(found: Found) -> tuple[bool, bool]:
    kind = found.block["kind"]
    return kind not in _LAYERS, kind in _PLAIN and not found.title
