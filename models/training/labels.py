"""Labels name requests, but the model learns fields. This finds the fields that they mean."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.features.ngrams import window_features
from urlsift.featurizer.kernels.hash_index import Hashes
from urlsift.featurizer.kernels.texts import Floats, Integers, Texts
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.models.detector.requests import Requests
from urlsift.models.text.fitting.labelled_fields import HARMLESS, LabelledFields
from urlsift.models.text.fitting.samples import field_ranks
from urlsift.models.text.model import TextModel
from urlsift.models.text.windows import KIND, PLAIN

Labelled: TypeAlias = pa.Table | pa.RecordBatch | Texts

# Against 1 for a built-in example. Thousands of labels share a fixed total, to drown nothing out.
_ALERT_WEIGHT, _VERDICT_WEIGHT, _MOST_WEIGHT = 6.0, 40.0, 3000.0
# What a field gains in margin if harmless fields have none of its n-grams, and what it gains on
# top if other labelled requests have them.
_STRANGE, _STRANGE_AND_SHARED = 10.0, 70.0


@dataclass(frozen=True)
class Labels:
    """Requests of known nature: URLs, or tables with `url` and maybe `user_agent` and `referer`."""

    alerts: Labelled = ()
    """Attacks according to a rule system. They are vetted, because many such alerts are false."""
    attacks: Labelled = ()
    """Attacks according to an analyst."""
    benign: Labelled = ()
    """Harmless according to an analyst. This overrides an alert."""


def cleared_fields(benign: Requests) -> LabelledFields:
    """Return every field of the requests that an analyst called benign."""
    fields = benign.masked().fields()
    cleared = LabelledFields.of(fields.texts(), fields.parts, HARMLESS).usable()
    return _weighted(cleared, _VERDICT_WEIGHT)


class Blame:
    """Finds the guilty field of an attack: the one most like an attack and least like the site.

    Being unlike the site is what admits a family that the built-in examples lack.
    """

    def __init__(self, model: TextModel, known: LabelledFields) -> None:
        self._model, self._known = model, known

    def confirmed(self, attacks: Requests) -> LabelledFields:
        """Return the guilty field of each request that an analyst called an attack."""
        return _weighted(self._guilty(attacks, least_guilt=PLAIN), _VERDICT_WEIGHT)

    def vetted(self, alerts: Requests) -> LabelledFields:
        """Return the guilty fields of a rule system's alerts. A false alert has none."""
        harmless = self._known[self._known.labels == HARMLESS]
        return _weighted(self._guilty(alerts, least_guilt=0).without(harmless), _ALERT_WEIGHT)

    def _guilty(self, requests: Requests, least_guilt: float) -> LabelledFields:
        fields = requests.fields()
        margins, windows = self._model.worst_windows(fields)
        guilt, suspects = margins.copy(), np.flatnonzero(margins > PLAIN)
        if len(suspects):
            guilt[suspects] += self._strangeness(fields[suspects], windows[suspects])
        worst = fields.highest_of_each_row(np.where(margins >= 0, margins - PLAIN, guilt))
        worst = worst[guilt[worst] > least_guilt]
        masked = requests.masked().fields()[worst]
        return LabelledFields.of(masked.texts(), masked.parts, windows[worst, KIND]).usable()

    def _strangeness(self, fields: FieldSet, windows: Integers) -> Floats:
        bounds, ngrams = self._ngrams(fields, windows)
        sizes = np.diff(bounds)
        uses = pa.table({"ngram": ngrams, "field": np.repeat(field_ranks(fields), sizes)})
        counted = uses.group_by("ngram").aggregate([("field", "count_distinct")])
        shared = counted["ngram"].filter(pc.greater(counted["field_count_distinct"], 1))
        gains = _STRANGE + _STRANGE_AND_SHARED * np.asarray(pc.is_in(ngrams, shared))
        gains[np.asarray(pc.is_in(ngrams, self._familiar_ngrams))] = 0
        return np.asarray(np.add.reduceat(gains, bounds[:-1]) / sizes)

    @cached_property
    def _familiar_ngrams(self) -> pa.Array:
        fields = self._known[self._known.labels < 0].fields
        margins, windows = self._model.worst_windows(fields)
        return pc.unique(self._ngrams(fields[margins < 0], windows[margins < 0])[1])

    def _ngrams(self, fields: FieldSet, windows: Integers) -> tuple[Integers, Hashes]:
        return window_features(fields.data, fields.table, windows, self._model.lexicon)[:2]


def _weighted(fields: LabelledFields, weight: float) -> LabelledFields:
    each = min(weight, _MOST_WEIGHT / max(len(fields), 1))
    return replace(fields, weights=np.full(len(fields), each))
