"""CADE on Shuttle, and its poster's claims about noise attributes and correlation."""

from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.papers.results import Result, averaged, curves
from urlsift.featurizer.kernels.texts import Floats
from urlsift.models.estimators.cade import CADE

REPEATS = 3
NORMAL_CLASS, ANOMALY_CLASSES = 1, (2, 3, 5, 6, 7)
SHUTTLE_ROWS = 10_000  # normal rows to train on, and as many again to test on
MAX_HIDDEN_ANOMALIES = 100  # among the training rows, in unsupervised use
CLAIM_ROWS, CLAIM_ANOMALIES = 3000, 50  # normal rows; anomalies of each class
NOISE_COLUMNS = (0, 5, 10, 20, 40, 80)
CORRELATIONS = (0, 0.25, 0.5, 0.75, 0.9, 0.99)


def shuttle(data: Path, repeats: int = REPEATS) -> Result:
    trials = [_shuttle_trial(*_load_shuttle(data, seed), seed) for seed in range(repeats)]
    rows = {method: np.mean([trial[method] for trial in trials], axis=0) for method in trials[0]}
    return Result("method", [f"{NORMAL_CLASS} v {other}" for other in ANOMALY_CLASSES], rows)


def noise(data: Path, repeats: int = REPEATS) -> Result:
    aucs = [
        averaged([_noise_trial(data, count, seed) for seed in range(repeats)])
        for count in NOISE_COLUMNS
    ]
    return curves("noise attributes", NOISE_COLUMNS, aucs)


def correlation(data: Path, repeats: int = REPEATS) -> Result:
    aucs = [
        averaged([_correlation_trial(strength, seed) for seed in range(repeats)])
        for strength in CORRELATIONS
    ]
    return curves("correlation", CORRELATIONS, aucs)


def _load_shuttle(data: Path, seed: int) -> tuple[Floats, list[Floats]]:
    """The normal rows and each class of anomalies, shuffled."""
    with np.load(data / "odds" / "shuttle7.npz") as arrays:
        order = np.random.default_rng(seed).permutation(len(arrays["y"]))
        X, y = arrays["X"][order].astype(np.float64), arrays["y"][order]
    return X[y == NORMAL_CLASS], [X[y == other] for other in ANOMALY_CLASSES]


def _shuttle_trial(normals: Floats, anomalies: list[Floats], seed: int) -> dict[str, list[float]]:
    train, test, _ = np.split(normals, [SHUTTLE_ROWS, 2 * SHUTTLE_ROWS])
    aucs = {}
    for density in ("kde", "uniform", "gaussian", "bayes_net"):
        forest = CADE(density=density, random_state=seed).fit(train)
        knn = CADE(density=density, classifier=_knn(), random_state=seed).fit(train)
        aucs[f"{density}, forest"] = _aucs(forest, test, anomalies)
        aucs[f"{density}, kNN"] = _aucs(knn, test, anomalies)
        aucs[f"{density} alone"] = _aucs(forest.density_, test, anomalies)
    aucs["LOF"] = _aucs(_lof().fit(train), test, anomalies)
    aucs["kde, forest, unsupervised"] = [
        _aucs(CADE(random_state=seed).fit(np.vstack([train, hidden])), train, [hidden])[0]
        for hidden in (rows[:MAX_HIDDEN_ANOMALIES] for rows in anomalies)
    ]
    return aucs


def _noise_trial(data: Path, count: int, seed: int) -> dict[str, float]:
    normals, anomalies = _load_shuttle(data, seed)
    rows = np.vstack([normals[: 2 * CLAIM_ROWS], *(rows[:CLAIM_ANOMALIES] for rows in anomalies)])
    noisy = np.hstack([rows, np.random.default_rng(seed).uniform(size=(len(rows), count))])
    return _compare(*np.split(noisy, [CLAIM_ROWS, 2 * CLAIM_ROWS]), seed)


def _correlation_trial(strength: float, seed: int, n_columns: int = 5) -> dict[str, float]:
    """Normal rows are correlated Gaussians. Anomalies are uncorrelated, and half as wide again."""
    random = np.random.default_rng(seed)
    covariance = strength + (1 - strength) * np.eye(n_columns)
    train, test = random.multivariate_normal(np.zeros(n_columns), covariance, (2, CLAIM_ROWS))
    return _compare(train, test, random.normal(0, 1.5, test.shape), seed)


def _compare(train: Floats, normals: Floats, anomalies: Floats, seed: int) -> dict[str, float]:
    forest = CADE(random_state=seed).fit(train)
    models = {
        "kde, forest": forest,
        "kde, kNN": CADE(classifier=_knn(), random_state=seed).fit(train),
        "kde alone": forest.density_,
        "LOF": _lof().fit(train),
    }
    return {name: _aucs(model, normals, [anomalies])[0] for name, model in models.items()}


def _knn() -> BaseEstimator:
    return make_pipeline(StandardScaler(), KNeighborsClassifier(200))


def _lof() -> BaseEstimator:
    return make_pipeline(StandardScaler(), LocalOutlierFactor(novelty=True))


def _aucs(model: BaseEstimator, normals: Floats, anomalies: list[Floats]) -> list[float]:
    """The ROC AUC of the normal rows against each set of anomalies."""
    normal_scores = model.score_samples(normals)
    return [
        roc_auc_score(
            np.repeat([1, 0], [len(normals), len(rows)]),
            np.concatenate([normal_scores, model.score_samples(rows)]),
        )
        for rows in anomalies
    ]
