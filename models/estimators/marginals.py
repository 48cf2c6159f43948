"""Distributions of one column, from which CADE's initial densities are built.

Each is fitted by its constructor, and gives any finite value a finite log density, so that rows
outside the training range still rank by how far out they are.
"""

from typing import Protocol

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from scipy.special import logsumexp

from urlsift.featurizer.kernels.texts import Floats

_TAIL_SHARE = 0.02  # of a column's range: how far past its ends a flat density falls by 1/e
_KERNELS_PER_BANDWIDTH = 4  # values are pooled on a grid this fine, which bounds the work
_CELLS_PER_CHUNK = 2**20  # of the values-by-kernels table that is in memory at once
_LOG_SQRT_2PI = 0.5 * float(np.log(2 * np.pi))


class Marginal(Protocol):
    def log_density(self, values: Floats) -> Floats: ...

    def sample(self, count: int, random: RandomState) -> Floats: ...


class Categories:
    """Observed frequencies. Any other value is as likely as one that was seen half a time."""

    def __init__(self, values: Floats) -> None:
        self._values, counts = np.unique(values, return_counts=True)
        self._shares = counts / len(values)
        self._log_unseen = float(np.log(0.5 / len(values)))
        self.n_states = len(self._values)

    def log_density(self, values: Floats) -> Floats:
        states = self.states(values)
        return np.where(self._seen(values, states), np.log(self._shares)[states], self._log_unseen)

    def sample(self, count: int, random: RandomState) -> Floats:
        return random.choice(self._values, count, p=self._shares)

    def states(self, values: Floats) -> NDArray[np.intp]:
        """Each value's category. An unseen one stands in for the rarest."""
        states = np.searchsorted(self._values, values).clip(max=self.n_states - 1)
        return np.where(self._seen(values, states), states, self._shares.argmin())

    def log_density_in_state(self, values: Floats) -> Floats:
        return np.where(self._seen(values, self.states(values)), 0.0, self._log_unseen)

    def sample_in_state(self, states: NDArray[np.intp], random: RandomState) -> Floats:
        return self._values[states]

    def _seen(self, values: Floats, states: NDArray[np.intp]) -> NDArray[np.bool_]:
        return np.asarray(self._values[states] == values)


class Bins:
    """A column cut into about equally filled bins, flat within each, with exponential tails."""

    def __init__(self, values: Floats, max_bins: int) -> None:
        distinct = np.unique(values)
        quantiles = np.quantile(values, np.arange(1, max_bins) / max_bins, method="lower")
        # Cutting between distinct values keeps each run of equal ones in a bin of some width.
        below = np.unique(np.searchsorted(distinct, quantiles).clip(max=len(distinct) - 2))
        self._cuts = (distinct[below] + distinct[below + 1]) / 2
        self._low, self._high = distinct[0], distinct[-1]
        self._tail = _TAIL_SHARE * (self._high - self._low)
        # An exponential tail holds as much as a flat stretch of its own scale.
        self._edges = np.hstack([self._low - self._tail, self._cuts, self._high + self._tail])
        self.n_states = len(self._cuts) + 1

    def states(self, values: Floats) -> NDArray[np.intp]:
        return np.searchsorted(self._cuts, values)

    def log_density_in_state(self, values: Floats) -> Floats:
        outside = np.abs(values - values.clip(self._low, self._high))
        widths = np.diff(self._edges)[self.states(values)]
        return np.asarray(-np.log(widths) - outside / self._tail)

    def sample_in_state(self, states: NDArray[np.intp], random: RandomState) -> Floats:
        flat = random.uniform(self._edges[states], self._edges[states + 1])
        inside = flat.clip(self._low, self._high)
        return np.asarray(
            inside + np.sign(flat - inside) * random.exponential(self._tail, len(flat))
        )


class Uniform:
    """Flat over the column's range: a single bin."""

    def __init__(self, values: Floats) -> None:
        self._bin = Bins(values, max_bins=1)

    def log_density(self, values: Floats) -> Floats:
        return self._bin.log_density_in_state(values)

    def sample(self, count: int, random: RandomState) -> Floats:
        return self._bin.sample_in_state(np.zeros(count, dtype=np.intp), random)


class Gaussian:
    """A normal distribution with the column's mean and variance."""

    def __init__(self, values: Floats) -> None:
        self._mean, self._deviation = float(values.mean()), float(values.std())

    def log_density(self, values: Floats) -> Floats:
        return _log_normal(values - self._mean, self._deviation)

    def sample(self, count: int, random: RandomState) -> Floats:
        return random.normal(self._mean, self._deviation, count)


class Kernels:
    """A Gaussian kernel density estimate, with Silverman's rule for the bandwidth."""

    def __init__(self, values: Floats) -> None:
        lower, upper = np.quantile(values, [0.25, 0.75])
        spread = min(values.std(), (upper - lower) / 1.34) or values.std()
        self._bandwidth = float(0.9 * spread * len(values) ** -0.2)
        step = self._bandwidth / _KERNELS_PER_BANDWIDTH
        self._centers, counts = np.unique(np.round(values / step) * step, return_counts=True)
        self._shares = counts / len(values)

    def log_density(self, values: Floats) -> Floats:
        distinct, positions = np.unique(values, return_inverse=True)
        n_chunks = 1 + len(distinct) * len(self._centers) // _CELLS_PER_CHUNK
        chunks = [self._log_mixture(chunk) for chunk in np.array_split(distinct, n_chunks)]
        return np.concatenate(chunks)[positions]

    def sample(self, count: int, random: RandomState) -> Floats:
        return random.normal(random.choice(self._centers, count, p=self._shares), self._bandwidth)

    def _log_mixture(self, values: Floats) -> Floats:
        kernels = _log_normal(values[:, np.newaxis] - self._centers, self._bandwidth)
        return np.asarray(logsumexp(kernels + np.log(self._shares), axis=1))


def _log_normal(offsets: Floats, deviation: float) -> Floats:
    return -0.5 * np.square(offsets / deviation) - float(np.log(deviation)) - _LOG_SQRT_2PI
