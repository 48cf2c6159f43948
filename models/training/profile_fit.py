"""Fitting the site profile: counting events, then adjusting their surprises with CADE."""

from dataclasses import replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from urlsift.featurizer import events as event
from urlsift.featurizer.field_set import FieldSet
from urlsift.featurizer.hash_index import Hashes
from urlsift.featurizer.secrets import MASK, mask_secrets
from urlsift.featurizer.texts import Floats, Integers
from urlsift.models.cade import CADE
from urlsift.models.novelty.profile import LEVELS, RESPECTS, SiteProfile, levels

_ALWAYS = 0.99  # the share of values that lets a reason say "always", despite a few attacks
_FEWEST_TO_ADJUST = 200  # URLs
_MOST_TO_ADJUST = 20_000


def fit_profile(urls: pa.BinaryArray, seed: int) -> SiteProfile | None:
    """Return the profile of a sample of served URLs, or None if there are none."""
    if len(urls) == 0:
        return None
    fields = FieldSet.of_urls(urls)
    profile = _count(_storable_events(fields, FieldSet.of_urls(mask_secrets(urls))))
    if len(urls) < _FEWEST_TO_ADJUST:
        return profile
    surprises, _ = profile.surprises(FieldSet.of_urls(urls[:_MOST_TO_ADJUST]), in_training=True)
    return replace(profile, adjustment=_adjustment(levels(surprises), seed))


class ProfileDensity:
    """CADE's initial density: the profile taken at its word.

    It claims that a surprise of s nats happens once in e^s requests, in each respect on its own.
    """

    def fit(self, X: Floats) -> Self:
        """Learn nothing: the counting has been done."""
        return self

    def sample(self, count: int, random: np.random.RandomState) -> Floats:
        """Draw levels of surprise."""
        return levels(random.exponential(size=(count, RESPECTS))).astype(np.float64)

    def score_samples(self, X: Floats) -> Floats:
        """Return the log density, up to a constant."""
        return np.asarray(-X.sum(axis=1))


def _adjustment(observed: Integers, seed: int) -> NDArray[np.float32]:
    """Return what CADE's trees add to the log density, for every mix of levels."""
    trees = HistGradientBoostingClassifier(
        max_iter=20, learning_rate=0.3, max_depth=3, min_samples_leaf=50, early_stopping=False
    )
    cade = CADE(density=ProfileDensity(), classifier=trees, random_state=seed).fit(observed)
    grid = np.indices((LEVELS,) * RESPECTS).reshape(RESPECTS, -1).T
    density = cade.score_samples(grid).reshape((LEVELS,) * RESPECTS)
    # More surprise must never make a request more normal.
    for respect in range(RESPECTS):
        density = np.maximum.accumulate(np.flip(density, respect), respect)
        density = np.flip(density, respect)
    adjustment = density - density.max() + grid.sum(axis=1).reshape(density.shape)
    return np.asarray(adjustment, np.float32)


def _storable_events(fields: FieldSet, masked: FieldSet) -> Hashes:
    """Return the events, less a secret's value, and less what masking has already destroyed."""
    events = event.url_events(fields.data, fields.table)
    is_secret, is_lost = (
        pc.match_substring(some.texts(), MASK).to_numpy(zero_copy_only=False)[
            events[:, event.FIELD]
        ]
        for some in (masked, fields)
    )
    aspects = events[:, event.ASPECT]
    return events[~(is_secret & (aspects == event.OF_VALUE) | is_lost & (aspects > event.OF_KEY))]


def _count(events: Hashes) -> SiteProfile:
    hashes, firsts, counts = np.unique(
        event.event_hashes(events), return_index=True, return_counts=True
    )
    contexts, members, context_of = np.unique(
        events[firsts, event.CONTEXT], return_index=True, return_inverse=True
    )
    trials = _trials(events, events[firsts[members], event.OWNER])

    def surprise(context: Integers, count: Integers | int) -> NDArray[np.float32]:
        """Good-Turing: one more event is as likely to be this rare as those seen once more."""
        at_most = mass[np.searchsorted(ranked, context << 32 | (count + 1), "right")]
        share = (at_most - mass[np.searchsorted(ranked, context << 32)] + 1) / (trials[context] + 1)
        return np.asarray(-np.log(np.minimum(share, 1)), np.float32)

    ranked = np.sort(context_of << 32 | counts)
    mass = np.append(0, np.cumsum(ranked & 0xFFFFFFFF))

    usual_makeup = np.zeros(len(contexts), np.uint8)
    is_usual = (events[firsts, event.ASPECT] == event.OF_MAKEUP) & (
        counts >= _ALWAYS * trials[context_of]
    )
    usual_makeup[context_of[is_usual]] = events[firsts[is_usual], event.ITEM]

    # What was seen once is as good as unseen, and a context of one trial surprises no one.
    repeated, informed = counts > 1, np.flatnonzero(trials > 1)
    return SiteProfile(
        contexts[informed],
        surprise(informed, 0),
        usual_makeup[informed],
        hashes[repeated],
        np.column_stack([surprise(context_of[repeated], counts[repeated] - out) for out in (0, 1)]),
        np.zeros((LEVELS,) * RESPECTS, np.float32),
    )


def _trials(events: Hashes, owners: Hashes) -> Integers:
    """Return how often each owner was observed: each time, it had one event of these aspects."""
    once = np.isin(events[:, event.ASPECT], (event.OF_PATH, event.OF_KEY_SET, event.OF_MAKEUP))
    observed = np.sort(events[once, event.OWNER])
    return np.searchsorted(observed, owners, "right") - np.searchsorted(observed, owners)
