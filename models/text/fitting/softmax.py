"""Logistic regression over k + 1 classes, fitted by AdaGrad with dropout.

scikit-learn's solvers take many seconds on a million weights, and one training needs several fits.
Dropout also suits the task: a model that must recognise an attack from any part of its n-grams
recognises its variants too.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from urlsift.featurizer.kernels.hashing import mix
from urlsift.featurizer.kernels.jit import inline, kernel
from urlsift.featurizer.kernels.lanes import LANES, add_scaled, load, store
from urlsift.featurizer.kernels.texts import Floats, Integers
from urlsift.models.text.sums import Weights

# The attacks' share of the total weight. It is fixed, and not the data's, so that a margin of 0
# means the same on every site.
_ATTACK_SHARE = 0.3
_RUNS = 3  # their mean varies far less with the seed than one run does
_EPOCHS = 4
_STEP = 4.0
_DROPOUT = 0.5
_DAMPING = 3.0  # AdaGrad's starting sum; a high one keeps rare n-grams from being memorised
_NEGLIGIBLE = 1e-6  # a squared gradient that is not worth a step


def fit_softmax(X: sparse.csr_matrix, y: Integers, sample_weight: Floats, seed: int) -> Weights:
    """Return weights of shape (n_features, k), for classes numbered from 0 to k.

    Class 0, the normal one, is the reference with logit 0, and the others count the same each.
    The first entry of each row of X acts as its intercept, and is never dropped.
    """
    kinds = y.max()
    wanted = len(y) * np.append(1 - _ATTACK_SHARE, np.full(kinds, _ATTACK_SHARE / kinds))
    importance = sample_weight * (wanted / np.bincount(y, sample_weight))[y]
    random, total = np.random.default_rng(seed), np.zeros((X.shape[1], LANES), np.float32)
    for _ in range(_RUNS):
        order = np.concatenate([random.permutation(len(y)) for _ in range(_EPOCHS)])
        total += _descend(X.indptr, X.indices, X.data, X.shape[1], y, importance, order)
    return np.asarray(total[:, :kinds] / _RUNS)


@kernel
def _descend(
    bounds: NDArray[np.int32],
    columns: NDArray[np.int32],
    values: NDArray[np.float32],
    width: int,
    classes: Integers,
    importance: Floats,
    order: Integers,
) -> Weights:
    weights, history = np.zeros((width, LANES), np.float32), np.full(width, _DAMPING, np.float32)
    longest = np.diff(bounds).max()
    kept_columns, kept_values = np.empty(longest, np.uint32), np.empty(longest, np.float32)
    scratch, kinds, zeros = np.empty((1, LANES), np.float32), classes.max(), load(weights, 0)
    dice = np.uint64(order[0] + 1)
    for turn, row in enumerate(order):
        kept_columns[0], kept_values[0], kept = columns[bounds[row]], values[bounds[row]], 1
        for entry in range(bounds[row] + 1, bounds[row + 1]):
            dice = mix(dice, entry)
            kept_columns[kept], kept_values[kept] = columns[entry], values[entry] / (1 - _DROPOUT)
            kept += int(dice >= np.uint64(_DROPOUT * 2.0**64))
        logits = zeros
        for entry in range(kept):
            logits = add_scaled(logits, load(weights, kept_columns[entry]), kept_values[entry])
        store(scratch, 0, logits)
        size = _logits_to_direction(scratch[0], kinds, classes[row], importance[row])
        if size < _NEGLIGIBLE:
            continue
        direction, step = load(scratch, 0), _STEP * (1 - turn / len(order))
        for entry in range(kept):
            column, value = kept_columns[entry], kept_values[entry]
            history[column] += size * value * value
            rate = step * value / np.sqrt(history[column])
            store(weights, column, add_scaled(load(weights, column), direction, -rate))
    return weights


@inline
def _logits_to_direction(lanes: Weights, kinds: int, target: int, importance: float) -> float:
    """Turn logits into the direction of a step, in place. Return the gradient's squared length."""
    highest = 0.0
    for lane in range(kinds):
        highest = max(highest, lanes[lane])
    total, size, shared = np.exp(-highest), 0.0, 0.0
    for lane in range(kinds):
        lanes[lane] = np.exp(lanes[lane] - highest)
        total += lanes[lane]
    for lane in range(kinds):
        lanes[lane] = (lanes[lane] / total - (lane + 1 == target)) * importance
        size, shared = size + lanes[lane] ** 2, shared + lanes[lane]
    # As if each weight were the sum of its own and one for all kinds: what marks one kind of
    # attack off from normal traffic then counts for the others too.
    for lane in range(kinds):
        lanes[lane] += shared
    return size
