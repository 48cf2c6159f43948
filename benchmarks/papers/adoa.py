"""The ADOA paper's Table 2 and Figure 3."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import track
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier, IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from benchmarks.papers.results import Result, averaged, curves
from benchmarks.papers.splits import SETUPS, Split, draw_split, load_classes
from urlsift.featurizer.kernels.texts import Floats
from urlsift.models.estimators.adoa import ADOA

REPEATS = 30
CLUSTER_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10)

_PUBLISHED = ("paper: ADOA", "paper: forest", "paper: SVM", "paper: PU")


def table_2(data: Path, repeats: int = REPEATS) -> Result:
    classifiers = {
        "ADOA, SVM": SVC(),
        "ADOA, logistic": None,
        "ADOA, trees": ExtraTreesClassifier(),
    }
    settings = {name: {"classifier": classifier} for name, classifier in classifiers.items()}
    rows = {}
    for name, setup in track(SETUPS.items(), "Table 2", console=Console(stderr=True)):
        classes = load_classes(name, data / "odds")
        splits = (draw_split(*classes, setup, seed) for seed in range(repeats))
        aucs = averaged(
            [
                _adoa_aucs(split, settings, seed) | _baseline_aucs(split, seed)
                for seed, split in enumerate(splits)
            ]
        )
        rows[name] = np.array([*aucs.values(), *setup.published])
    columns = [*aucs, *_PUBLISHED]
    plot = _dot_plot(rows, columns, shown=classifiers)
    return Result("data set", columns, rows | {"**mean**": np.mean([*rows.values()], axis=0)}, plot)


def figure_3(data: Path, repeats: int = REPEATS) -> Result:
    classifiers = {"RBF SVM": SVC(), "logistic regression": None}
    settings = {
        f"{name} {k}": {"classifier": classifier, "n_clusters": k}
        for name, classifier in classifiers.items()
        for k in CLUSTER_COUNTS
    }
    classes = load_classes("synthetic", data / "odds")
    aucs = averaged(
        [
            _adoa_aucs(draw_split(*classes, SETUPS["synthetic"], seed), settings, seed)
            for seed in range(repeats)
        ]
    )
    by_count = [{name: aucs[f"{name} {k}"] for name in classifiers} for k in CLUSTER_COUNTS]
    return curves("k", CLUSTER_COUNTS, by_count)


def _adoa_aucs(
    split: Split, settings: Mapping[str, Mapping[str, object]], seed: int
) -> dict[str, float]:
    # The isolation forest is the same under every setting, and most of the work: grow it once.
    isolation = ADOA(random_state=seed).fit(split.X, split.y).isolation_scores_
    shared = {"isolation": lambda X, y: isolation, "random_state": seed}
    return {
        name: _auc(ADOA(**shared, **setting).fit(split.X, split.y), split.X_test, split.y_test)
        for name, setting in settings.items()
    }


def _baseline_aucs(split: Split, seed: int) -> dict[str, float]:
    scaler = MinMaxScaler().fit(split.X)
    X, X_test = scaler.transform(split.X), scaler.transform(split.X_test)
    forest = IsolationForest(random_state=seed).fit(X[split.y == 0])
    return {
        "forest": 1 - _auc(forest, X_test, split.y_test),  # its score is high for normal rows
        "SVM": _auc(SVC().fit(X, split.y), X_test, split.y_test),
        "PU": _auc(SVC(class_weight="balanced").fit(X, split.y), X_test, split.y_test),
    }


def _auc(model: BaseEstimator, X: Floats, y: Floats) -> float:
    return float(roc_auc_score(y, model.decision_function(X)))


def _dot_plot(rows: dict[str, Floats], columns: list[str], shown: Mapping[str, object]) -> Figure:
    by_column = dict(zip(columns, np.transpose([*rows.values()]), strict=True))
    figure = Figure(figsize=(6.4, 5.6), layout="constrained")
    axes = figure.subplots()
    for name, marker in zip(shown, "os^", strict=True):
        axes.plot(by_column[name], list(rows), marker, alpha=0.8, label=name)
    axes.plot(by_column[_PUBLISHED[0]], list(rows), "k|", markersize=14, label=_PUBLISHED[0])
    axes.set(xlabel="mean ROC AUC")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    return figure
