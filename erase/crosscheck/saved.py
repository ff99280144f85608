"""What a case has found in all of its stores. A thread's UUID from one may be in another."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from erase.crosscheck.keys import is_strong
from erase.crosscheck.sought import Key
from erase.findings import Findings
from erase.visit import Case, Visit
from stores.coverage import Coverage


class Saved:
    def __init__(
        self, coverage: Mapping[str, Coverage], visits: Mapping[str, Sequence[Visit]]
    ) -> None:
        self._coverage = coverage
        self._findings = {
            (id(visit.case), name): visit.findings for name in visits for visit in visits[name]
        }
        self._keys: dict[tuple[int, str], set[Key]] = {}
        self._live: dict[int, dict[str, Collection[Key]]] = defaultdict(dict)

    def strong_keys(self, case: Case) -> set[str]:
        saved = (key for name, _ in self._of(case) for key in self._keys[id(case), name])
        return {key.value for key in saved if is_strong(key)}

    def weak_keys_beside(self, case: Case, store: str) -> set[Key]:
        """Those of the other stores on its site. Elsewhere a weak key means nothing."""
        beside = (name for name, _ in self._of(case) if self._share_a_site(name, store))
        return {key for name in beside for key in self._keys[id(case), name] if not is_strong(key)}

    def linked(self, case: Case) -> set[str]:
        return {name for _, findings in self._of(case) for name in findings.linked}

    def note_live(self, case: Case, store: str, keys: Collection[Key]) -> None:
        self._live[id(case)][store] = keys

    def live_among(self, case: Case, store: str, keys: Collection[Key]) -> set[Key]:
        """Those that a live record has, in any store, by the latest pass over it."""
        anywhere, here = set[str](), set[Key]()
        for name, findings in self._of(case):
            live = self._live[id(case)].get(name, findings.live_keys)
            anywhere.update(key.value for key in live if is_strong(key))
            here.update(live if name == store or self._share_a_site(name, store) else ())
        return {key for key in keys if key in here or key.value in anywhere}

    def _share_a_site(self, one: str, other: str) -> bool:
        site = self._coverage[one].site
        return one != other and bool(site) and site == self._coverage[other].site

    def _of(self, case: Case) -> Iterator[tuple[str, Findings]]:
        for name in filter(self._coverage.__contains__, case.stores):
            if (at := (id(case), name)) not in self._findings:
                self._findings[at] = case.load(name)
            if at not in self._keys:
                self._keys[at] = self._findings[at].saved_keys(self._coverage[name])
            yield name, self._findings[at]
