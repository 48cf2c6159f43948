"""How well scores put attacks above benign rows. No figure depends on the order of tied rows."""

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.texts import Floats


class Ranking:
    """Scores and their labels, of which there must be some of both kinds.

    `caught` and `false_alarms` count the attacks and benign rows that a threshold flags as it
    comes down through the distinct scores. Both start at 0.
    """

    def __init__(self, scores: Floats, is_attack: NDArray[np.bool_]) -> None:
        opposites, self._levels = np.unique(-scores, return_inverse=True)
        self._scores = -opposites
        self.caught = self._running_count(is_attack)
        self.false_alarms = self._running_count(~is_attack)
        self.attacks, self.benign = int(self.caught[-1]), int(self.false_alarms[-1])
        self._is_attack = is_attack

    def benign_outranked(self) -> Floats:
        """For each row, the share of benign rows that score lower. A tie counts as half."""
        above = (self.false_alarms[:-1] + self.false_alarms[1:]) / 2
        return np.asarray(1 - above[self._levels] / self.benign)

    def roc_auc(self) -> float:
        return float(self.benign_outranked()[self._is_attack].mean())

    def precisions(self) -> Floats:
        """The precision with each distinct score as the threshold, highest first."""
        return np.asarray(self.caught[1:] / (self.caught + self.false_alarms)[1:])

    def average_precision(self) -> float:
        return float(np.diff(self.caught) @ self.precisions() / self.attacks)

    def precision_in_top(self, k: int) -> float:
        """The share of attacks in the k best rows, averaged over every way to break a tie."""
        return float(np.interp(k, self.caught + self.false_alarms, self.caught) / k)

    def allowed_alarms(self, false_alarm_rate: float) -> int:
        return int(false_alarm_rate * self.benign)

    def bar(self, false_alarm_rate: float) -> float:
        """The score to exceed if at most this share of the benign rows may be flagged."""
        allowed = self.allowed_alarms(false_alarm_rate)
        return float(self._scores[np.searchsorted(self.false_alarms[1:], allowed, side="right")])

    def recall_at(self, false_alarm_rate: float) -> float:
        """The share of attacks above the bar. A tie with it is a miss."""
        scores = self._scores[self._levels[self._is_attack]]
        return float(np.mean(scores > self.bar(false_alarm_rate)))

    def _running_count(self, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
        counts = np.bincount(self._levels[chosen], minlength=len(self._scores))
        return np.concatenate([[0], counts.cumsum()])
