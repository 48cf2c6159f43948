"""One `random_state` for an estimator and the parts that it is given."""

import numpy as np
from sklearn.base import BaseEstimator, clone


def seeded_clone(
    part: BaseEstimator | None,
    random_state: int | np.random.RandomState | None,
    *,
    default: BaseEstimator,
) -> BaseEstimator:
    """An unfitted copy of `part` or `default`, with `random_state` wherever it has no seed."""
    copy = clone(default if part is None else part)
    unseeded = {
        name: random_state
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    return copy.set_params(**unseeded)
