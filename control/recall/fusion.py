"""Weighted reciprocal rank fusion. No I/O."""

from collections import defaultdict
from collections.abc import Mapping

# Smaller than the customary 60, so that one arm's best is not outranked by what two arms both
# find mediocre.
DAMPING = 5


def fuse(arms: Mapping[str, Mapping[int, float]], weights: Mapping[str, float]) -> dict[int, float]:
    """Best first. Equal scores share a rank, so that another arm settles their order."""
    fused: dict[int, float] = defaultdict(float)
    for arm, scores in arms.items():
        ranks: dict[float, int] = {}
        for rank, score in enumerate(sorted(scores.values(), reverse=True), 1):
            ranks.setdefault(score, rank)
        for each, score in scores.items():
            fused[each] += weights[arm] / (DAMPING + ranks[score])
    return dict(sorted(fused.items(), key=lambda item: (item[1], item[0]), reverse=True))
