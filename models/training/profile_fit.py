"""Fitting the site profile: counting events, then adjusting their surprises with CADE."""

from dataclasses import replace
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.ensemble import GradientBoostingClassifier

from urlsift.featurizer.kernels.hashing import Ids
from urlsift.featurizer.kernels.texts import Floats
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.models.detector.novelty.profile import LEVELS, RESPECTS, SiteProfile
from urlsift.models.estimators.cade import CADE
from urlsift.models.training.event_counts import ORDINARY, count_events

_FEWEST_TO_ADJUST = 500  # URLs
_MOST_TO_ADJUST = 20_000
_SMALLEST_LEAF = 0.025  # a share; smaller leaves learn that the anomalies in the traffic are usual
_ALL_THE_TIME = 0.01  # the share of URLs that reach a level before it is forgiven at all
_MOST_FORGIVEN = 0.75  # of each further nat, so that more surprise always means more novelty


def fit_profile(urls: pa.BinaryArray, hosts: Ids, seed: int) -> SiteProfile | None:
    """Return the profile of a shuffled sample of ordinary URLs, each with its host's id."""
    if len(urls) == 0:
        return None
    profile = count_events(urls, hosts)
    if len(urls) < _FEWEST_TO_ADJUST:
        return profile
    some = FieldSet.of_urls(urls[:_MOST_TO_ADJUST])
    surprises, _ = profile.surprises(some, hosts, in_training=True)
    return replace(profile, adjustment=_adjustment(surprises, seed))


class ProfileDensity:
    """CADE's initial density: the profile taken at its word.

    It claims that a surprise of s nats comes once in e^s requests, in each respect on its own.
    """

    def fit(self, X: Floats) -> Self:
        """Learn nothing: the counting has been done."""
        return self

    def sample(self, count: int, random: np.random.RandomState) -> Floats:
        """Draw surprises."""
        surprises = random.exponential(size=(count, RESPECTS)) - ORDINARY
        return _levels(surprises)

    def score_samples(self, X: Floats) -> Floats:
        """Return the log density, on the scale on which an ordinary request has 0."""
        return np.asarray(-X.sum(axis=1))


def _levels(surprises: Floats) -> Floats:
    return np.clip(surprises.round(), 0, LEVELS - 1)


def _adjustment(surprises: Floats, seed: int) -> NDArray[np.float32]:
    """Return what CADE's trees add to the log density, for each respect and level.

    They learn how often the site really has each level, which the profile cannot know. Trees of
    one split add up to one curve for each respect, so scoring needs no trees.
    """
    trees = GradientBoostingClassifier(
        n_estimators=20, learning_rate=0.3, max_depth=1, min_samples_leaf=_SMALLEST_LEAF
    )
    cade = CADE(density=ProfileDensity(), classifier=trees, random_state=seed)
    cade.fit(_levels(surprises))
    curves = [cade.score_samples(np.outer(range(LEVELS), axis)) for axis in np.eye(RESPECTS)]
    steps = np.minimum(np.diff(curves) + 1, _MOST_FORGIVEN)
    reached = (_levels(surprises)[:, :, np.newaxis] >= np.arange(1, LEVELS)).mean(axis=0)
    steps = np.where(reached < _ALL_THE_TIME, np.minimum(steps, 0), steps)
    return np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0))).astype(np.float32)
