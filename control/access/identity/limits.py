"""A token bucket for each identity, in this process's memory."""

import math
import threading
from collections.abc import Callable

from cachetools import TTLCache

from control.base.errors import Problem
from control.core.settings.identity import RateLimitSettings

MAX_IDENTITIES = 50_000


class RateLimiter:
    def __init__(self, settings: RateLimitSettings, clock: Callable[[], float]) -> None:
        self._rate = settings.per_second
        self._burst = settings.burst or math.ceil(settings.per_second)
        self._clock = clock
        self._lock = threading.Lock()
        # Whoever is forgotten starts with a full bucket, so a crowd locks nobody out.
        refill_seconds = self._burst / self._rate
        self._buckets = TTLCache[str, tuple[float, float]](MAX_IDENTITIES, refill_seconds, clock)

    def spend(self, identity: str) -> None:
        """A refused request costs nothing, so a caller that waits as told gets through."""
        with self._lock:
            now = self._clock()
            left, then = self._buckets.get(identity, (self._burst, now))
            left = min(self._burst, left + (now - then) * self._rate)
            if left >= 1:
                self._buckets[identity] = left - 1, now
                return
        wait = math.ceil((1 - left) / self._rate)
        raise Problem(429, "rate_limited", f"Too many requests. Wait {wait} s.", retry_after=wait)
