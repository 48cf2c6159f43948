"""Logistic regression over k + 1 classes, fitted by AdaGrad with dropout.

scikit-learn's solvers take many seconds on half a million weights, and a training needs about ten
fits. Dropout also suits the task: a model that must recognise an attack from any part of its
n-grams recognises its variants too.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin

from urlsift.featurizer.alphabet import mix
from urlsift.featurizer.jit import inline, kernel
from urlsift.featurizer.texts import Floats, Integers
from urlsift.models.attack.windows import LANES, Weights


class SoftmaxRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A linear classifier without intercepts, in which class 0 is the reference with logit 0.

    Class 0 and all the other classes together are given the same total weight.
    """

    def __init__(
        self, epochs: int = 6, step: float = 0.5, dropout: float = 0.3, random_state: int = 0
    ) -> None:
        self.epochs = epochs
        self.step = step
        self.dropout = dropout
        self.random_state = random_state

    def fit(self, X: sparse.csr_matrix, y: Integers, sample_weight: Floats) -> Self:
        """Fit `coef_`, of shape (n_features, k), to classes numbered from 0 to k."""
        self.classes_ = np.arange(y.max() + 1)
        sides = np.minimum(y, 1)
        importance = sample_weight * (len(y) / 2 / np.bincount(sides, sample_weight))[sides]
        random = np.random.default_rng(self.random_state)
        order = np.concatenate([random.permutation(len(y)) for _ in range(self.epochs)])
        lanes = _descend(
            X.indptr, X.indices, X.data, X.shape[1], y, importance, order, self.step, self.dropout
        )
        self.coef_ = lanes[:, : y.max()].copy()
        return self

    def margins(self, X: sparse.csr_matrix) -> Floats:
        """Return the likeliest other class's logit against class 0."""
        return np.asarray((X @ self.coef_).max(axis=1), np.float64)

    def predict_proba(self, X: sparse.csr_matrix) -> Floats:
        """Return the probability of each class."""
        return np.asarray(special.softmax(np.pad(X @ self.coef_, ((0, 0), (1, 0))), axis=1))


@kernel
def _descend(
    bounds: NDArray[np.int32],
    columns: NDArray[np.int32],
    values: NDArray[np.float32],
    width: int,
    classes: Integers,
    importance: Floats,
    order: Integers,
    step: float,
    dropout: float,
) -> Weights:
    weights, history = np.zeros((width, LANES), np.float32), np.full(width, 1e-3, np.float32)
    gradient, kinds = np.empty(LANES, np.float32), classes.max()
    kept = np.empty(np.diff(bounds).max(), np.int64)
    dice, drop_below = np.uint64(order[0] + 1), np.uint64(dropout * 2.0**64)
    for row in order:
        count = 0
        for entry in range(bounds[row], bounds[row + 1]):
            dice = mix(dice, entry)
            kept[count] = entry
            count += dice >= drop_below
        scale = np.float32(1 / (1 - dropout))
        gradient[:] = 0
        for entry in kept[:count]:
            column, value = columns[entry], values[entry] * scale
            for lane in range(LANES):
                gradient[lane] += weights[column, lane] * value
        size = _logits_to_gradient(gradient, kinds, classes[row], importance[row])
        if size < 1e-6:
            continue
        for entry in kept[:count]:
            column, value = columns[entry], values[entry] * scale
            history[column] += size * value * value
            rate = np.float32(step * value / np.sqrt(history[column]))
            for lane in range(LANES):
                weights[column, lane] -= rate * gradient[lane]
    return weights


@inline
def _logits_to_gradient(lanes: Weights, kinds: int, target: int, importance: float) -> float:
    """Turn logits into the loss's gradient in place, and return its squared length."""
    highest = 0.0
    for lane in range(kinds):
        highest = max(highest, lanes[lane])
    total, size = np.exp(-highest), 0.0
    for lane in range(kinds):
        lanes[lane] = np.exp(lanes[lane] - highest)
        total += lanes[lane]
    for lane in range(kinds):
        lanes[lane] = (lanes[lane] / total - (lane + 1 == target)) * importance
        size += lanes[lane] ** 2
    return size
