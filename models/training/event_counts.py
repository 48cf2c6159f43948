"""Turning the counts of a site's events into surprises."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer.features import events as event
from urlsift.featurizer.kernels.hash_index import Hashes
from urlsift.featurizer.kernels.texts import Integers
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.secrets import mask_secrets
from urlsift.models.detector.novelty.profile import LEVELS, RESPECTS, SiteProfile
from urlsift.models.text.fitting.labelled_fields import holds_mask

ORDINARY = 4.0  # nats; a request has dozens of events, so one in 55 is nothing to remark on
_SOFT = (event.OF_LENGTH, event.OF_MAKEUP)
_SOFT_WEIGHT = 1 / 3  # of a surprise in one of those, for a parameter whose values vary anyway
_REPEATS_WEIGHT = 0.5  # a new symbol that is repeated has been counted once already
_ALWAYS = 0.99  # the share of values that lets a reason say "always", despite a few attacks
_FEWEST_TRIALS_PER_EVENT = 2
_COUNT_BITS = 32


def count_events(urls: pa.BinaryArray, hosts: Hashes) -> SiteProfile:
    """Return the profile of `urls`, without CADE's adjustment."""
    events = _storable_events(urls, hosts)
    hashes, firsts, counts = np.unique(
        event.event_hashes(events), return_index=True, return_counts=True
    )
    contexts, members, context_of = np.unique(
        events[firsts, event.CONTEXT], return_index=True, return_inverse=True
    )
    aspects = events[firsts[members], event.ASPECT]
    trials = _trials(events, events[firsts[members], event.OWNER])
    variety = np.bincount(context_of)
    is_soft = np.isin(aspects, _SOFT)
    commonest = np.zeros(len(contexts), np.int64)
    np.maximum.at(commonest, context_of, counts)
    weights = np.where(is_soft & (commonest < _ALWAYS * trials), _SOFT_WEIGHT, 1)
    weights[aspects == event.OF_REPEATS] = _REPEATS_WEIGHT
    ranked = np.sort(context_of << _COUNT_BITS | counts)
    running = np.append(0, np.cumsum(ranked & (2**_COUNT_BITS - 1)))

    def surprise(context: Integers, count: Integers | int) -> NDArray[np.float32]:
        first = np.searchsorted(ranked, context << _COUNT_BITS)
        last = np.searchsorted(ranked, context << _COUNT_BITS | count, "right")
        # Witten-Bell: each distinct event was new once, which tells how often new ones come.
        share = (running[last] - running[first] + variety[context]) / (trials[context] + 1)
        beyond_ordinary = np.logaddexp(0, 4 * (-np.log(share) - ORDINARY)) / 4
        return np.asarray(weights[context] * beyond_ordinary, np.float32)

    is_usual = (aspects[context_of] == event.OF_MAKEUP) & (counts >= _ALWAYS * trials[context_of])
    usual_makeup = np.zeros(len(contexts), np.uint8)
    usual_makeup[context_of[is_usual]] = events[firsts[is_usual], event.ITEM]

    # Only contexts that can surprise are kept, and what was seen once counts as unseen.
    can_surprise = trials > _FEWEST_TRIALS_PER_EVENT * variety
    kept, kept_contexts = (counts > 1) & can_surprise[context_of], np.flatnonzero(can_surprise)
    return SiteProfile(
        contexts[kept_contexts],
        surprise(kept_contexts, 0),
        usual_makeup[kept_contexts],
        hashes[kept],
        np.column_stack([surprise(context_of[kept], counts[kept] - out) for out in (0, 1)]),
        np.zeros((RESPECTS, LEVELS), np.float32),
    )


def _storable_events(urls: pa.BinaryArray, hosts: Hashes) -> Hashes:
    """Return the events, less a secret's value, and less what masking has already destroyed."""
    fields = FieldSet.of_urls(urls)
    events = event.url_events(fields.data, fields.table, hosts)
    aspects, owners = events[:, event.ASPECT], events[:, event.FIELD]
    is_secret = holds_mask(FieldSet.of_urls(mask_secrets(urls)).texts())[owners]
    is_lost = holds_mask(fields.texts())[owners]
    is_unfit = is_secret & (aspects == event.OF_VALUE) | is_lost & (aspects > event.OF_KEY)
    return events.compress(~is_unfit, axis=0)


def _trials(events: Hashes, owners: Hashes) -> Integers:
    """Return how often each owner was observed: each time, it had one event of these aspects."""
    once = np.isin(events[:, event.ASPECT], (event.OF_PATH, event.OF_KEY_SET, event.OF_MAKEUP))
    observed = np.sort(events[once, event.OWNER])
    return np.searchsorted(observed, owners, "right") - np.searchsorted(observed, owners)
