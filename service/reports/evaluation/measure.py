"""Runs a detector over labelled requests, and gathers everything that `evaluate` reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer.kernels.texts import Floats
from urlsift.models import Detector
from urlsift.models.detector.scores import THRESHOLD
from urlsift.service.core.errors import UserError
from urlsift.service.core.pipeline import map_in_order
from urlsift.service.core.text import url_text
from urlsift.service.findings.scoring import score_requests
from urlsift.service.reports.evaluation.ranking import Ranking

Measure = Literal["score", "novelty"]

FALSE_ALARM_RATES = (0.0001, 0.001, 0.01)
FAMILY_FALSE_ALARM_RATE = 0.001
TOP_SIZES = (10, 100, 1000)
MAX_FAMILIES = 50  # the largest are reported, in case the column holds something like ids
MAX_MISTAKES = 20  # of each kind


class Verdicts(TypedDict):
    """What the detector flags at its own threshold."""

    threshold: float
    caught: int
    false_alarms: int
    recall: float
    false_alarm_rate: float
    precision: float | None


class Recall(TypedDict):
    false_alarm_rate: float
    allowed_alarms: int
    threshold: float  # to be exceeded
    recall: float


class Precision(TypedDict):
    k: int
    precision: float
    best_possible: float  # under 1 if there are fewer than k attacks


class Family(TypedDict):
    name: str | None
    attack: bool
    requests: int
    flagged: int
    recall: float | None  # at FAMILY_FALSE_ALARM_RATE; this and the AUC are for attacks only
    roc_auc: float | None  # against all the benign rows


class Mistake(TypedDict):
    url: str
    count: int
    value: float  # of the measure that was ranked
    family: str | None
    kind: str | None
    evidence: dict[str, str | None] | None
    unusual: str | None


class Figures(TypedDict):
    by: Measure
    attacks: int
    benign: int
    roc_auc: float
    average_precision: float
    verdicts: Verdicts
    recall_at_false_alarms: list[Recall]
    precision_in_top: list[Precision]
    families: list[Family]
    families_left_out: int
    worst_false_alarms: list[Mistake]
    worst_misses: list[Mistake]
    distinct_false_alarms: int  # URLs, of which the lists above hold the worst
    distinct_misses: int


@dataclass(frozen=True)
class Evaluation:
    figures: Figures
    """Ready for JSON, with secrets masked."""
    ranking: Ranking


def evaluate_detector(
    detector: Detector,
    labelled: pa.Table,
    *,
    by: Measure = "score",
    top_sizes: Sequence[int] = TOP_SIZES,
) -> Evaluation:
    """Score a table of requests, and compare with its `attack` and `family` columns."""
    is_attack = labelled["attack"].to_numpy()
    if is_attack.all() or not is_attack.any():
        missing = "benign requests" if is_attack.any() else "attacks"
        raise UserError(f"the file has no {missing}, and the metrics need both labels")
    values = _measure(detector, labelled, by)
    ranking, flagged = Ranking(values, is_attack), values >= THRESHOLD
    families = _families(labelled, values, ranking)
    alarms, misses = np.flatnonzero(flagged & ~is_attack), np.flatnonzero(~flagged & is_attack)
    figures = Figures(
        by=by,
        attacks=ranking.attacks,
        benign=ranking.benign,
        roc_auc=ranking.roc_auc(),
        average_precision=ranking.average_precision(),
        verdicts=_verdicts(ranking, ranking.attacks - len(misses), len(alarms)),
        recall_at_false_alarms=[_recall(ranking, rate) for rate in FALSE_ALARM_RATES],
        precision_in_top=[
            _precision(ranking, k) for k in sorted({min(k, len(values)) for k in top_sizes})
        ],
        families=families[:MAX_FAMILIES].to_pylist(),
        families_left_out=max(0, len(families) - MAX_FAMILIES),
        worst_false_alarms=_mistakes(detector, labelled, _sorted_by(alarms, -values), by),
        worst_misses=_mistakes(detector, labelled, _sorted_by(misses, values), by),
        distinct_false_alarms=len(labelled["url"].take(alarms).unique()),
        distinct_misses=len(labelled["url"].take(misses).unique()),
    )
    return Evaluation(figures, ranking)


def _measure(detector: Detector, requests: pa.Table, by: Measure) -> Floats:
    if by == "novelty" and detector.profile is None:
        raise UserError("this model knows no site, so novelty is always 0: train one on your logs")

    def measured(batch: pa.RecordBatch) -> Floats:
        scores = detector.score(batch)
        return scores.score if by == "score" else scores.novelty

    return np.concatenate(list(map_in_order(measured, requests.to_batches())))


def _verdicts(ranking: Ranking, caught: int, false_alarms: int) -> Verdicts:
    return Verdicts(
        threshold=THRESHOLD,
        caught=caught,
        false_alarms=false_alarms,
        recall=caught / ranking.attacks,
        false_alarm_rate=false_alarms / ranking.benign,
        precision=caught / (caught + false_alarms) if caught + false_alarms else None,
    )


def _recall(ranking: Ranking, rate: float) -> Recall:
    return Recall(
        false_alarm_rate=rate,
        allowed_alarms=ranking.allowed_alarms(rate),
        threshold=ranking.bar(rate),
        recall=ranking.recall_at(rate),
    )


def _precision(ranking: Ranking, k: int) -> Precision:
    best_possible = min(1.0, ranking.attacks / k)
    return Precision(k=k, precision=ranking.precision_in_top(k), best_possible=best_possible)


def _families(labelled: pa.Table, values: Floats, ranking: Ranking) -> pa.Table:
    """A `Family` for each family and label, attacks first and then by size."""
    is_benign = ~labelled["attack"].to_numpy()
    rows = pa.table(
        {
            "name": labelled["family"],
            "attack": labelled["attack"],
            "flagged": values >= THRESHOLD,
            "caught": pa.array(values > ranking.bar(FAMILY_FALSE_ALARM_RATE), mask=is_benign),
            "outranked": pa.array(ranking.benign_outranked(), mask=is_benign),
        }
    )
    if labelled["family"].null_count == len(labelled):
        rows = rows[:0]
    totals = rows.group_by(["name", "attack"], use_threads=False).aggregate(
        [("attack", "count"), ("flagged", "sum"), ("caught", "mean"), ("outranked", "mean")]
    )
    return totals.rename_columns(list(Family.__annotations__)).sort_by(
        [("attack", "descending"), ("requests", "descending"), ("name", "ascending")]
    )


def _sorted_by(rows: NDArray[np.intp], keys: Floats) -> NDArray[np.intp]:
    return rows[np.argsort(keys[rows], kind="stable")]


def _mistakes(
    detector: Detector, labelled: pa.Table, worst_first: NDArray[np.intp], by: Measure
) -> list[Mistake]:
    """The worst few distinct URLs, scored again to mask and explain them."""
    if not len(worst_first):
        return []
    repeats = (
        pa.table({"url": labelled["url"].take(worst_first), "place": np.arange(len(worst_first))})
        .group_by("url")
        .aggregate([("place", "min"), ("place", "count")])
        .sort_by("place_min")[:MAX_MISTAKES]
    )
    (chosen,) = (
        labelled.take(worst_first[repeats["place_min"].to_numpy()]).combine_chunks().to_batches()
    )
    return [
        Mistake(
            url=url_text(row["url"]),
            count=count,
            value=row[by],
            family=family,
            kind=row["kind"],
            evidence=row["evidence"],
            unusual=row["unusual"],
        )
        for row, family, count in zip(
            score_requests(detector, chosen, None).to_pylist(),
            chosen["family"].to_pylist(),
            repeats["place_count"].to_pylist(),
            strict=True,
        )
    ]
