"""The ADOA paper's Table 3: its four methods on its URL features, beside the default detector."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MaxAbsScaler

from benchmarks.papers.results import Result
from urlsift.featurizer import KeyGroupFeaturizer
from urlsift.featurizer.kernels.texts import Floats
from urlsift.models import ADOA
from urlsift.models.training import Labels, fit_detector, summarize_traffic
from urlsift.service.logs import ReadOptions, Tally, read_attacks, read_labelled, read_requests
from urlsift.service.reports.evaluation.ranking import Ranking

REPEATS = 3
COLUMNS = ("top 100", "top 1,000", "ROC AUC", "recall at 0.1%")


def table_3(data: Path, repeats: int = REPEATS) -> Result:
    suite = data / "suites" / "standard"
    traffic = list(read_requests([suite / "traffic.txt.gz"], ReadOptions(), Tally()))
    attacks = read_attacks([suite / "attacks.txt.gz"], ReadOptions(), Tally())
    test = read_labelled(suite / "test.tsv.gz", Tally())
    is_attack = test["attack"].to_numpy()

    trials = []
    for seed in range(repeats):
        scores = _paper_methods(pa.Table.from_batches(traffic), attacks, test, seed)
        detector = fit_detector(summarize_traffic(traffic), Labels(alerts=attacks), seed=seed)
        scores["default detector"] = detector.score(test["url"]).score
        scores["a perfect ranking"] = is_attack.astype(np.float64)
        trials.append([_figures(Ranking(values, is_attack)) for values in scores.values()])
    return Result("method", COLUMNS, dict(zip(scores, np.mean(trials, axis=0), strict=True)))


def _paper_methods(
    traffic: pa.Table, attacks: pa.Table, test: pa.Table, seed: int
) -> dict[str, Floats]:
    """As in the paper's section 5, logistic regression takes the place of every SVM."""
    featurizer = KeyGroupFeaturizer().fit(attacks["url"])
    counts = featurizer.transform(pa.concat_tables([attacks, traffic])["url"])
    scaler = MaxAbsScaler().fit(counts)
    X, X_test = scaler.transform(counts), scaler.transform(featurizer.transform(test["url"]))
    y = np.repeat([1, 0], [len(attacks), len(traffic)])

    supervised = LogisticRegression(C=10, max_iter=1000)
    cost_sensitive = LogisticRegression(C=10, max_iter=1000, class_weight="balanced")
    return {
        "ADOA": ADOA(random_state=seed).fit(X, y).decision_function(X_test),
        "forest": -IsolationForest(random_state=seed).fit(X[y == 0]).score_samples(X_test),
        "supervised": supervised.fit(X, y).decision_function(X_test),
        "PU": cost_sensitive.fit(X, y).decision_function(X_test),
    }


def _figures(ranking: Ranking) -> list[float]:
    return [
        ranking.precision_in_top(100),
        ranking.precision_in_top(1000),
        ranking.roc_auc(),
        ranking.recall_at(0.001),
    ]
