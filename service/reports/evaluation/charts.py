"""The report's curves, as coordinates for its inline SVG."""

import math
from dataclasses import dataclass

import numpy as np

from urlsift.featurizer.kernels.texts import Floats
from urlsift.service.reports.evaluation.measure import Evaluation
from urlsift.service.reports.evaluation.wording import rate

WIDTH, HEIGHT = 400, 220  # of the plotting area, in SVG units

Tick = tuple[float, str]  # how far along the axis, from 0 to 1, and the label
_QUARTERS = [(share, f"{share:.0%}") for share in (0, 0.25, 0.5, 0.75, 1)]


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    x_ticks: list[Tick]
    y_label: str
    y_ticks: list[Tick]
    points: str
    threshold: tuple[float, float] | None
    """Where the detector's own threshold lies, as shares of the two axes."""


def roc_chart(evaluation: Evaluation) -> Chart:
    """False alarms are on a log scale, because only the rates near zero are usable."""
    ranking, verdicts = evaluation.ranking, evaluation.figures["verdicts"]
    decades = math.floor(math.log10(ranking.benign)) + 1  # so one false alarm is off the edge

    def along(rates: Floats) -> Floats:
        return 1 + np.log10(np.maximum(rates, 10.0**-decades)) / decades

    ticks = [(1 - power / decades, rate(10.0**-power)) for power in range(decades)]
    return Chart(
        title="ROC curve",
        x_label="False-alarm rate (log scale)",
        x_ticks=[(0, "0"), *ticks],
        y_label="Recall",
        y_ticks=_QUARTERS,
        points=_steps(
            along(ranking.false_alarms / ranking.benign), ranking.caught / ranking.attacks
        ),
        threshold=(float(along(np.array(verdicts["false_alarm_rate"]))), verdicts["recall"]),
    )


def precision_chart(evaluation: Evaluation) -> Chart:
    """The area under these steps is the average precision."""
    ranking, verdicts = evaluation.ranking, evaluation.figures["verdicts"]
    precisions, precision = ranking.precisions(), verdicts["precision"]
    return Chart(
        title="Precision and recall",
        x_label="Recall",
        x_ticks=_QUARTERS,
        y_label="Precision",
        y_ticks=_QUARTERS,
        points=_steps(ranking.caught / ranking.attacks, np.append(precisions, precisions[-1])),
        threshold=None if precision is None else (verdicts["recall"], precision),
    )


def _steps(x: Floats, y: Floats) -> str:
    """A polyline that holds each y until the next x, without the points too close to see."""
    corners = np.column_stack([x.repeat(2)[1:] * WIDTH, (1 - y.repeat(2)[:-1]) * HEIGHT])
    corners = np.round(corners * 2) / 2
    moved = np.append(True, np.diff(corners, axis=0).any(axis=1))
    return " ".join(f"{across:g},{down:g}" for across, down in corners[moved])
