"""Times one piece of work against another. It needs only the standard library."""

import time
from collections.abc import Callable
from statistics import median

Work = Callable[[], object]


def compare(
    what: str, work: Work, base: Work, target: float, *, rounds: int = 21, times: float = 1
) -> bool:
    """They take turns, so that a busy machine slows both. `work` does `times` as much as `base`."""
    pairs = [(_seconds(work), _seconds(base)) for _ in range(rounds)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    return report(what, ours, theirs, target, times)


def report(what: str, ours: float, theirs: float, target: float, times: float = 1) -> bool:
    ratio = ours / theirs / times
    figures = f"{ours * 1e3:,.1f} and {theirs * 1e3:,.1f} ms"
    verdict = "" if ratio <= target else " MISSED"
    print(f"{what}: {ratio:.2f} (target {target}; {figures}){verdict}", flush=True)
    return ratio <= target


def _seconds(work: Work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
