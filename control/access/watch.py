"""Counts within a sliding window, in this process's memory, so that counting costs no query."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Literal

from cachetools import TTLCache

from control.core.settings.alerts import MAX_THRESHOLD, AlertSettings

Kind = Literal["id_enumeration", "subject_enumeration", "quarantine_burst"]
Sightings = OrderedDict[Hashable, float]  # oldest first


class Watch:
    def __init__(self, settings: AlertSettings, clock: Callable[[], float]) -> None:
        self.window_seconds = settings.window_seconds
        self.webhook = settings.webhook
        self.thresholds: dict[Kind, int] = {
            "id_enumeration": settings.refusals,
            "subject_enumeration": settings.subjects,
            "quarantine_burst": settings.quarantined,
        }
        self._clock = clock
        self._lock = threading.Lock()
        # Bounded in sightings. The causes that were quiet for longest are forgotten first.
        self._causes = TTLCache[Hashable, Sightings](MAX_THRESHOLD, self.window_seconds, clock, len)

    def count(
        self,
        tenant: str,
        kind: Kind,
        cause: str,
        value: str | None = None,
        undo: list[Callable[[], None]] | None = None,
    ) -> bool:
        """True when this reaches the threshold, and the count then starts again. Sightings of
        the same `value` count once. `undo` gets a step that takes this one back."""
        with self._lock:
            now, key = self._clock(), (tenant, kind, cause)
            seen = self._causes.pop(key, None) or Sightings()
            sighting = value or object()
            if undo is not None and sighting not in seen:
                undo.append(partial(self._take_back, key, seen, sighting))
            seen[sighting] = now
            seen.move_to_end(sighting)
            while next(iter(seen.values())) <= now - self.window_seconds:
                seen.popitem(last=False)
            if len(seen) >= self.thresholds[kind]:
                return True
            self._causes[key] = seen
            return False

    def _take_back(self, key: Hashable, seen: Sightings, sighting: Hashable) -> None:
        """Or work that runs again would count twice, or find its alert gone with the count."""
        with self._lock:
            if (since := self._causes.pop(key, seen)) is not seen:
                seen |= since
            seen.pop(sighting, None)
            if 0 < len(seen) <= MAX_THRESHOLD:
                self._causes[key] = seen
