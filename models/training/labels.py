"""Labels name requests, but the text model learns fields. This finds the fields that they mean."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from urlsift.featurizer.features.group_ids import WIDE
from urlsift.featurizer.features.ngrams import window_features
from urlsift.featurizer.kernels.hashing import Ids, Mask, combine
from urlsift.featurizer.kernels.texts import Floats, Integers, Texts
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import USER_AGENT
from urlsift.models.site.fitting.sent import Sent
from urlsift.models.site.model import SiteModel
from urlsift.models.text.fitting.labelled_fields import LabelledFields, outlines
from urlsift.models.text.model import TextModel
from urlsift.models.text.windows import PLAIN

Labelled: TypeAlias = pa.Table | pa.RecordBatch | Texts

# What a field gains in margin if harmless fields have none of its n-grams, and what it gains on
# top if other labelled requests have them.
_STRANGE, _STRANGE_AND_SHARED = 10.0, 70.0
_DEPARTS = 2.0  # and what it gains if it departs from its key group
_FAMILIAR = 3  # uses of an n-gram; the traffic hides a few attacks
_MOST_FAMILIAR_HERE = 0.4  # a field with more of its n-grams known at its key is the application's
_NEAR_MISS = -2.0  # the margin that a field needs where labels are not to be trusted
_BULK, _MOST_INNOCENT = 50, 0.5  # among this many labels, this share without an attack is a slip


@dataclass(frozen=True)
class Labels:
    """Requests of known nature: URLs, or tables with `url` and maybe `host` and the two headers."""

    alerts: Labelled = ()
    """Attacks according to a rule system. Many such reports are false, so they count for less."""
    attacks: Labelled = ()
    """Attacks according to an analyst."""
    benign: Labelled = ()
    """Payloads that an analyst called harmless. This overrides an alert."""
    refused: Collection[str] = ()
    """The ids of routines, as the card lists them, that must excuse nothing."""


class Blame:
    """Finds the guilty field of an attack: the one most like an attack and least like the site.

    Being unlike the site is what admits a family that the built-in examples lack.
    """

    def __init__(
        self, text: TextModel, site: SiteModel, ordinary: Sent, harmless: LabelledFields
    ) -> None:
        self._text, self._site = text, site
        self._outlines = outlines(harmless.fields)
        ngrams, uses = np.unique(self._ngrams(harmless.fields)[1], return_counts=True)
        self._familiar = ngrams[uses >= _FAMILIAR]
        self._familiar_here = np.unique(self._ngrams_by_key(ordinary)[1])

    def guilty(self, labelled: Sent) -> Integers:
        """Return the index of each request's guilty field. A wrong label has none."""
        margins = labelled.margins
        is_usual, departs = self._against_groups(labelled)
        is_usual |= np.isin(outlines(labelled.fields), self._outlines)
        is_routine = excused_margins(self._text, self._site, labelled) < np.minimum(margins, 0)
        is_suspect = (margins > PLAIN) & ~is_routine & ~(is_usual & (margins < 0))
        rows = labelled.fields.rows  # where a request has a flagged field, no other is suspected
        is_suspect &= (margins >= 0) | ~np.isin(rows, rows[is_suspect & (margins >= 0)])
        missed = np.flatnonzero(is_suspect & (margins < 0))
        is_suspect[missed] = self._share_familiar_here(labelled[missed]) < _MOST_FAMILIAR_HERE
        guilt = np.where(is_suspect, margins + _DEPARTS * departs, PLAIN)
        # Headers vary freely, and repeat in all of a client's requests: most of them are strange.
        is_header = labelled.fields.parts >= USER_AGENT
        strange = np.flatnonzero(is_suspect & (~is_header | (margins > _NEAR_MISS)))
        if len(strange):
            guilt[strange] += self._strangeness(labelled.fields[strange])
        worst = labelled.fields.highest_of_each_row(guilt)
        worst = worst[worst >= 0]
        found = worst[guilt[worst] > 0]
        if len(worst) >= _BULK and len(found) < (1 - _MOST_INNOCENT) * len(worst):
            found = found[(margins[found] > _NEAR_MISS) & departs[found]]
        # A flagged header has nothing to teach, and may be a link from a routine page.
        return np.asarray(found[~is_header[found] | (margins[found] < 0)])

    def _against_groups(self, labelled: Sent) -> tuple[Mask, Mask]:
        """Tell which fields are usual in their groups, and which depart. Others have no group."""
        groups = self._site.groups.find(labelled.ids)
        grouped, departs = np.flatnonzero(groups >= 0), np.zeros(len(labelled), np.bool_)
        departs[grouped] = self._site.groups.departs(groups[grouped], labelled.shapes.take(grouped))
        return (groups >= 0) & ~departs, departs

    def _strangeness(self, fields: FieldSet) -> Floats:
        bounds, ngrams = self._ngrams(fields)
        sizes = np.diff(bounds)
        uses = pa.table({"ngram": ngrams, "field": np.repeat(outlines(fields), sizes)})
        counted = uses.group_by("ngram").aggregate([("field", "count_distinct")])
        shared = counted["ngram"].to_numpy()[counted["field_count_distinct"].to_numpy() > 1]
        gains = _STRANGE + _STRANGE_AND_SHARED * np.isin(ngrams, shared)
        gains[np.isin(ngrams, self._familiar)] = 0
        return np.asarray(np.add.reduceat(gains, bounds[:-1]) / sizes)

    def _share_familiar_here(self, sent: Sent) -> Floats:
        """Return the share of each field's n-grams that ordinary values of its key have."""
        bounds, ngrams = self._ngrams_by_key(sent)
        running = np.append(0, np.isin(ngrams, self._familiar_here).cumsum())
        return np.asarray(np.diff(running[bounds]) / np.diff(bounds))

    def _ngrams_by_key(self, sent: Sent) -> tuple[Integers, Ids]:
        bounds, ngrams = self._ngrams(sent.fields)
        return bounds, combine(ngrams, np.repeat(sent.ids[:, WIDE], np.diff(bounds)))

    def _ngrams(self, fields: FieldSet) -> tuple[Integers, Ids]:
        _, windows = self._text.worst_windows(fields)
        return window_features(fields.data, fields.table, windows, self._text.lexicon)[:2]


def excused_margins(text: TextModel, site: SiteModel, sent: Sent) -> Floats:
    """Return the fields' margins, less what the site's routines excuse."""
    margins = sent.margins.copy()
    suspects = np.flatnonzero(margins > PLAIN)
    excused, excess = site.excuse(text, sent.fields, suspects, sent.ids[suspects])
    margins[suspects[excused]] = excess.max(axis=1)
    return margins
