"""A site's profile: how surprising each path, key and kind of value is there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.features.events import ASPECT, CONTEXT, FIELD, event_hash, url_events
from urlsift.featurizer.kernels.hash_index import Hashes, build_index, expect, find, find_all
from urlsift.featurizer.kernels.jit import kernel
from urlsift.featurizer.kernels.texts import Floats, Integers
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import ROW, Fields

# A request is summed up by its total surprise in each of four respects: where it goes (path
# and keys), its values, their lengths and their characters. This gives each aspect's respect.
RESPECT_OF = np.array([0, 0, 0, 1, 2, 3, 3, 3])
RESPECTS = 4
LEVELS = 8  # whole nats of surprise that the adjustment tells apart
_AHEAD = 16  # events


@dataclass(frozen=True, eq=False)
class SiteProfile:
    """Surprises in nats: how much rarer than ordinary each event is on the site.

    It holds hashes, never paths or values.
    """

    contexts: Hashes
    unseen_surprise: NDArray[np.float32]  # of an event that its context has not had
    usual_makeup: NDArray[np.uint8]  # the one make-up that a context's values have, or 0
    events: Hashes
    event_surprise: NDArray[np.float32]  # shape (events, 2): as counted, and with one left out
    adjustment: NDArray[np.float32]  # CADE's classifier, tabulated for each respect and level

    def __post_init__(self) -> None:
        # The kernel does not check bounds, and these arrays may come from a file.
        if (
            not self.contexts.shape == self.unseen_surprise.shape == self.usual_makeup.shape
            or self.event_surprise.shape != (len(self.events), 2)
            or self.adjustment.shape != (RESPECTS, LEVELS)
        ):
            raise ValueError("the site profile's tables do not match")

    def rarity(self, fields: FieldSet, hosts: Hashes, in_training: bool) -> Floats:
        """Return minus the log of CADE's density for each URL, from 0 up."""
        surprises, _ = self.surprises(fields, hosts, in_training)
        rarities = surprises.sum(axis=1)
        for respect, curve in enumerate(self.adjustment):
            rarities -= np.interp(surprises[:, respect], np.arange(LEVELS), curve)
        return np.asarray(rarities)

    def surprises(
        self, fields: FieldSet, hosts: Hashes, in_training: bool
    ) -> tuple[Floats, Hashes]:
        """Return each URL's total surprise in each respect, and its most surprising event."""
        events = url_events(fields.data, fields.table, hosts)
        surprises, worst = _sum_surprises(
            fields.table,
            events,
            self._context_index,
            self.unseen_surprise,
            self._event_index,
            self.event_surprise,
            int(in_training),
        )
        return surprises, events[worst]

    def usual_makeups(self, contexts: Hashes) -> NDArray[np.uint8]:
        """Return `usual_makeup` for each of `contexts`, which are in the profile."""
        return self.usual_makeup[find_all(self._context_index, contexts) - 1]

    @cached_property
    def _context_index(self) -> Hashes:
        return build_index(self.contexts)

    @cached_property
    def _event_index(self) -> Hashes:
        return build_index(self.events)


@kernel
def _sum_surprises(
    fields: Fields,
    events: Hashes,
    context_index: Hashes,
    unseen_surprise: NDArray[np.float32],
    event_index: Hashes,
    event_surprise: NDArray[np.float32],
    left_out: int,
) -> tuple[Floats, Integers]:
    rows = fields[-1, ROW] + 1 if len(fields) else 0
    surprises, worst = np.zeros((rows, RESPECTS)), np.zeros(rows, np.int64)
    greatest = np.full(rows, -1.0)
    for event in range(len(events)):
        surprise, ahead = 0.0, min(event + _AHEAD, len(events) - 1)
        expect(context_index, events[ahead, CONTEXT])
        expect(event_index, event_hash(events, ahead))
        context = find(context_index, events[event, CONTEXT])
        if context:
            seen = find(event_index, event_hash(events, event))
            surprise = event_surprise[seen - 1, left_out] if seen else unseen_surprise[context - 1]
        row, respect = fields[events[event, FIELD], ROW], RESPECT_OF[events[event, ASPECT]]
        surprises[row, respect] += surprise
        if surprise > greatest[row]:
            greatest[row], worst[row] = surprise, event
    return surprises, worst
