"""Weighted reciprocal rank fusion. No I/O."""

from collections.abc import Mapping

import numpy as np

from control.memory.words.scores import Scores

# Smaller than the customary 60, so that one arm's best is not outranked by what two arms both
# find mediocre.
DAMPING = 5


def fuse(arms: Mapping[str, Scores], weights: Mapping[str, float]) -> Scores:
    """Equal scores share a rank, so that another arm settles their order."""
    gains = []
    for arm, scores in arms.items():
        if scores.ids.size:
            lowered = -scores.values
            ahead = np.sort(lowered).searchsorted(lowered)
            gains.append(Scores(scores.ids, weights[arm] / (ahead + (DAMPING + 1))))
    return Scores.joined(gains)
