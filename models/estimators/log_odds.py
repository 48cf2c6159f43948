"""From a classifier's probabilities to finite log-odds, and from those to CADE's density.

This needs no scikit-learn, so a model exported as arrays can be scored by the same formula that
it was fitted with.
"""

import numpy as np

from urlsift.featurizer.kernels.texts import Floats


def smoothed_log_odds(in_favour: Floats, against: Floats, smoothing: float) -> Floats:
    """log(in_favour / against), kept finite where a forest or kNN votes 0 or 1."""
    return np.log(in_favour + smoothing) - np.log(against + smoothing)


def adjust_log_density(initial: Floats, log_odds: Floats, artificial_ratio: float = 1.0) -> Floats:
    """CADE's estimate of log P(x | T), the density of the real rows.

                                P(A)       P(T | x)
        P(x | T) = P(x | A)  *  ----  *  ------------
                                P(T)     1 - P(T | x)

    `initial` is log P(x | A), the density that the artificial rows were drawn from. `log_odds`
    is the classifier's log-odds that x is real, which for boosted trees is their raw sum.
    `artificial_ratio` is P(A) / P(T), the number of artificial rows per real one.
    """
    return initial + float(np.log(artificial_ratio)) + log_odds
