"""The arithmetic of ADOA, equations 5 to 11 of its paper, as plain functions of arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin_min

from urlsift.featurizer.kernels.texts import Floats

Matrix: TypeAlias = Any  # a dense array or a SciPy sparse matrix, which has no type stubs
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


def count_distinct_rows(X: Matrix, limit: int) -> int:
    """The number of different rows in X, counting no further than `limit`."""
    seen: set[bytes] = set()
    for row in X:
        values = row.toarray() if sparse.issparse(row) else row
        seen.add((values + 0.0).tobytes())  # adding 0 makes -0.0 and 0.0 the same bytes
        if len(seen) == limit:
            break
    return len(seen)


def cluster_centers(anomalies: Matrix, membership: Indices) -> Floats:
    """The mean of each cluster, the mu of Eq. 2."""
    clusters = range(membership.max() + 1)
    return np.vstack([np.asarray(anomalies[membership == i].mean(axis=0)) for i in clusters])


def nearest_centers(X: Matrix, centers: Floats) -> tuple[Indices, Floats]:
    """Each row's nearest centre, and its similarity to it. Eq. 5: SS = max exp(-(x - mu)^2)."""
    nearest, distances = pairwise_distances_argmin_min(X, centers.astype(X.dtype))
    return nearest, np.exp(-np.square(distances, dtype=np.float64))


def total_scores(isolation: Floats, similarity: Floats, theta: float) -> Floats:
    """Eq. 6: TS = theta IS + (1 - theta) SS."""
    return theta * isolation + (1 - theta) * similarity


def alpha_threshold(observed_scores: Floats, quantile: float | None) -> float:
    """Eq. 7: the observed anomalies' mean total score, unless a quantile of them is asked for."""
    if quantile is not None:
        return float(np.quantile(observed_scores, quantile))
    # Rounding can lift the mean of equal scores above them all, and so above their duplicates.
    return float(min(observed_scores.mean(), observed_scores.max()))


def select(scores: Floats, candidates: Mask, alpha: float, beta: float) -> tuple[Mask, Mask]:
    """The potential anomalies (Eq. 8: TS >= alpha) and the reliable normals (Eq. 9: TS <= beta).

    The paper assumes that beta < alpha. Where the two overlap, a row is a potential anomaly,
    unless that leaves no normal row to learn from.
    """
    high = candidates & (scores >= alpha)
    low = candidates & (scores <= beta)
    if (low & ~high).any():
        return high, low & ~high
    return high & ~low, low


def confidence(scores: Floats, unlabelled: Mask) -> tuple[Floats, Floats]:
    """Each row's weight if it is a potential anomaly, and if it is a reliable normal.

    Eq. 10: w = TS / max TS.  Eq. 11: w = (max TS - TS) / (max TS - min TS).
    """
    highest, lowest = scores[unlabelled].max(), scores[unlabelled].min()
    if highest == lowest:
        return np.ones_like(scores), np.ones_like(scores)
    return scores / highest, (highest - scores) / (highest - lowest)
