"""Weighted reciprocal rank fusion. No I/O."""

from collections.abc import Mapping

import numpy as np

# Smaller than the customary 60, so that one arm's best is not outranked by what two arms both
# find mediocre.
DAMPING = 5


def fuse(
    arms: Mapping[str, Mapping[int, float]], weights: Mapping[str, float], count: int
) -> dict[int, float]:
    """So many, best first. Equal scores share a rank, so that another arm settles their order."""
    ids, gains = [], []
    for arm, scores in arms.items():
        lowered = -np.fromiter(scores.values(), np.float64)
        ranks = 1 + np.sort(lowered).searchsorted(lowered)
        ids.append(np.fromiter(scores, np.int64))
        gains.append(weights[arm] / (DAMPING + ranks))
    found, places = np.unique(np.concatenate(ids), return_inverse=True)
    fused = np.bincount(places, np.concatenate(gains))
    best = fused.argsort(kind="stable")[::-1][:count]  # of equals, the newest first
    return dict(zip(found[best].tolist(), fused[best].tolist(), strict=True))
