"""CADE's initial densities: cheap, naive estimates that can be both evaluated and sampled."""

from collections.abc import Callable
from itertools import combinations
from typing import Protocol, Self

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import rel_entr

from urlsift.featurizer.kernels.texts import Floats
from urlsift.models.estimators.marginals import Bins, Categories, Marginal

_MAX_BINS = 20  # per continuous column of the Bayes net
_ROWS_PER_CELL = 10  # fewer bins are used if a pair's table would be thinner than this


class Density(Protocol):
    """What CADE needs of an initial density. scikit-learn's `KernelDensity` is one."""

    def fit(self, X: Floats, /) -> object: ...

    def sample(self, n_samples: int, random_state: RandomState, /) -> Floats: ...

    def score_samples(self, X: Floats, /) -> Floats:
        """The log density of each row."""


class IndependentColumns:
    """A product of one distribution per column. Categorical columns keep their frequencies."""

    def __init__(
        self, marginal: Callable[[Floats], Marginal], categorical: NDArray[np.bool_]
    ) -> None:
        self._marginal = marginal
        self._categorical = categorical

    def fit(self, X: Floats) -> Self:
        self._columns = [
            Categories(values) if discrete else self._marginal(values)
            for values, discrete in zip(X.T, _discrete(X, self._categorical), strict=True)
        ]
        return self

    def sample(self, n_samples: int, random_state: RandomState) -> Floats:
        return np.column_stack([column.sample(n_samples, random_state) for column in self._columns])

    def score_samples(self, X: Floats) -> Floats:
        total = np.zeros(len(X))
        for column, values in zip(self._columns, X.T, strict=True):
            total += column.log_density(values)
        return total


class ChowLiuTree:
    """The best Bayes net in which each column, binned if continuous, has at most one parent.

    Chow and Liu (1968): it is the spanning tree with the most mutual information on its edges.
    """

    def __init__(self, categorical: NDArray[np.bool_]) -> None:
        self._categorical = categorical

    def fit(self, X: Floats) -> Self:
        n_bins = int(np.clip(np.sqrt(len(X) / _ROWS_PER_CELL), 2, _MAX_BINS))
        self._columns = [
            Categories(values) if discrete else Bins(values, n_bins)
            for values, discrete in zip(X.T, _discrete(X, self._categorical), strict=True)
        ]
        states = self._states(X)
        self._order, self._parents = _most_informative_tree(states[:-1])
        self._tables = [
            _conditional_table(states[parent], states[child])
            for child, parent in enumerate(self._parents)
        ]
        return self

    def sample(self, n_samples: int, random_state: RandomState) -> Floats:
        X = np.empty((n_samples, len(self._columns)))
        states = np.zeros((len(self._columns) + 1, n_samples), dtype=np.intp)
        for child in self._order:
            for parent_state, chances in enumerate(self._tables[child]):
                rows = np.flatnonzero(states[self._parents[child]] == parent_state)
                states[child, rows] = random_state.choice(len(chances), len(rows), p=chances)
            X[:, child] = self._columns[child].sample_in_state(states[child], random_state)
        return X

    def score_samples(self, X: Floats) -> Floats:
        states = self._states(X)
        total = np.zeros(len(X))
        for child, parent in enumerate(self._parents):
            total += np.log(self._tables[child][states[parent], states[child]])
            total += self._columns[child].log_density_in_state(X[:, child])
        return total

    def _states(self, X: Floats) -> NDArray[np.intp]:
        """A row of states per column, then a constant row that serves as the root's parent."""
        states = [column.states(values) for column, values in zip(self._columns, X.T, strict=True)]
        return np.vstack([*states, np.zeros(len(X), dtype=np.intp)])


def _discrete(X: Floats, categorical: NDArray[np.bool_]) -> NDArray[np.bool_]:
    # Noise in a constant column would give every artificial row away, and the classifier would
    # learn nothing else.
    return np.asarray(categorical | (np.ptp(X, axis=0) == 0))


def _joint_counts(first: NDArray[np.intp], second: NDArray[np.intp]) -> Floats:
    counts = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(counts, (first, second), 1)
    return counts


def _conditional_table(parent: NDArray[np.intp], child: NDArray[np.intp]) -> Floats:
    """P(child | parent), smoothed by one row's worth of the child's own distribution."""
    counts = _joint_counts(parent, child)
    counts += counts.sum(axis=0) / len(child)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _most_informative_tree(states: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The columns with parents before children, and each one's parent (-1 for the root)."""
    costs = np.zeros((len(states), len(states)))
    for first, second in combinations(range(len(states)), 2):
        joint = _joint_counts(states[first], states[second]) / states.shape[1]
        information = rel_entr(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum()
        costs[first, second] = -1 - information  # never 0, which SciPy reads as "no edge"
    order, parents = breadth_first_order(minimum_spanning_tree(costs), 0, directed=False)
    return order, parents.clip(min=-1)
