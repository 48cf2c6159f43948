"""The ADOA paper's Table 1: how each data set is split, and the AUCs published for it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from urlsift.featurizer.kernels.texts import Floats

MAX_UNLABELLED = 3000  # rows; a kernel SVM's time grows with their square
MAX_TEST_NORMALS = 3000  # rows; fewer normals add noise to an AUC but do not shift it


class Setup(NamedTuple):
    observed: int
    size: int  # of the unlabelled set, and of the test set
    prior: float  # the share of anomalies in both
    published: tuple[float, float, float, float]  # ADOA, Isolation Forest, SVM, PU


# By ODDS file name. The paper calls satimage-2 "satimage" and cover "ForestCover".
SETUPS = {
    "synthetic": Setup(20, 10_000, 0.01, (0.989, 0.954, 0.944, 0.978)),
    "arrhythmia": Setup(10, 200, 0.1, (0.840, 0.515, 0.665, 0.564)),
    "vowels": Setup(10, 500, 0.02, (0.984, 0.774, 0.972, 0.979)),
    "letter": Setup(10, 500, 0.08, (0.671, 0.625, 0.633, 0.535)),
    "musk": Setup(10, 1000, 0.04, (1.000, 0.995, 0.880, 1.000)),
    "thyroid": Setup(10, 1000, 0.03, (0.994, 0.971, 0.718, 0.989)),
    "satimage-2": Setup(10, 2500, 0.01, (0.992, 0.990, 0.947, 0.975)),
    "smtp": Setup(10, 40_000, 0.00025, (0.902, 0.833, 0.788, 0.876)),
    "ionosphere": Setup(20, 150, 0.33, (0.934, 0.846, 0.705, 0.899)),
    "breastw": Setup(20, 300, 0.33, (0.993, 0.988, 0.824, 0.992)),
    "optdigits": Setup(20, 2000, 0.025, (0.999, 0.811, 0.972, 0.999)),
    "pendigits": Setup(20, 3000, 0.017, (0.996, 0.955, 0.978, 0.995)),
    "pima": Setup(50, 300, 0.33, (0.791, 0.691, 0.660, 0.775)),
    "cardio": Setup(50, 500, 0.1, (0.991, 0.892, 0.970, 0.987)),
    "mammography": Setup(50, 5000, 0.02, (0.938, 0.845, 0.605, 0.909)),
    "satellite": Setup(100, 2000, 0.25, (0.855, 0.694, 0.735, 0.838)),
    "annthyroid": Setup(100, 2000, 0.1, (0.922, 0.775, 0.642, 0.850)),
    "shuttle": Setup(100, 10_000, 0.1, (0.989, 0.994, 0.703, 0.984)),
    "cover": Setup(100, 100_000, 0.01, (0.999, 0.925, 0.842, 0.999)),
    "http": Setup(100, 200_000, 0.005, (0.997, 0.999, 0.994, 0.995)),
}


@dataclass(frozen=True)
class Split:
    X: Floats
    y: Floats  # 1 for an observed anomaly, 0 for an unlabelled row
    X_test: Floats
    y_test: Floats  # 1 for an anomaly


def load_classes(name: str, odds: Path) -> tuple[Floats, Floats]:
    """A data set's normal rows and its anomalies."""
    if name == "synthetic":
        return _synthetic_classes(np.random.default_rng(0), count=100_000)
    with np.load(odds / f"{name}.npz") as arrays:
        X, y = arrays["X"].astype(np.float64), arrays["y"]
    return X[y == 0], X[y == 1]


def draw_split(normals: Floats, anomalies: Floats, setup: Setup, seed: int) -> Split:
    """Disjoint observed, unlabelled and test rows. Capping keeps the unlabelled set's prior."""
    random = np.random.default_rng(seed)
    n_unlabelled = min(setup.size, MAX_UNLABELLED)
    n_hidden = round(n_unlabelled * setup.prior)
    n_test_anomalies = round(setup.size * setup.prior)
    n_test_normals = min(setup.size - n_test_anomalies, MAX_TEST_NORMALS)

    observed, hidden, test_anomalies = _deal(
        anomalies, [setup.observed, n_hidden, n_test_anomalies], random
    )
    unlabelled, test_normals = _deal(normals, [n_unlabelled - n_hidden, n_test_normals], random)
    return Split(
        X=np.vstack([observed, hidden, unlabelled]),
        y=np.repeat([1, 0], [setup.observed, n_unlabelled]),
        X_test=np.vstack([test_anomalies, test_normals]),
        y_test=np.repeat([1, 0], [n_test_anomalies, n_test_normals]),
    )


def _deal(rows: Floats, counts: list[int], random: np.random.Generator) -> list[Floats]:
    chosen = random.choice(len(rows), sum(counts), replace=False)
    return np.split(rows[chosen], np.cumsum(counts)[:-1])


def _synthetic_classes(random: np.random.Generator, count: int) -> tuple[Floats, Floats]:
    """Section 4.1: one broad normal cloud, and three tight clusters of anomalies at its edge."""
    normals = random.normal([5, 5], np.sqrt(5), (count, 2))
    centers = random.choice([[1, 1], [1, 10], [9, 0]], count)
    return normals, random.normal(centers, np.sqrt([0.6, 0.5]))
