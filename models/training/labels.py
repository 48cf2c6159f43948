"""Labels name requests, but the model learns fields. This finds the fields that they mean."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.field_set import FieldSet
from urlsift.featurizer.hash_index import Hashes
from urlsift.featurizer.ngrams import window_features
from urlsift.featurizer.texts import Floats, Integers, Texts
from urlsift.models.attack.model import AttackModel
from urlsift.models.attack.windows import PLAIN
from urlsift.models.requests import Requests
from urlsift.models.training.labelled_fields import HARMLESS, LabelledFields

Labelled: TypeAlias = pa.Table | pa.RecordBatch | Texts

# Against 1 for a built-in example.
_ALERT_WEIGHT = 2.0
_VERDICT_WEIGHT = 10.0
# An alert under the threshold needs this share of unfamiliar n-grams for each unit that it lacks.
_STRANGENESS_PER_MARGIN = 0.05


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
    fields = benign.masked_fields()
    return LabelledFields.of(fields.texts(), fields.parts, HARMLESS, _VERDICT_WEIGHT).usable()


def confirmed_fields(model: AttackModel, attacks: Requests) -> LabelledFields:
    """Return the guilty field of each request that an analyst called an attack."""
    return _guilty_fields(model, attacks, _VERDICT_WEIGHT)


def vetted_fields(model: AttackModel, alerts: Requests, known: LabelledFields) -> LabelledFields:
    """Return the guilty fields of the alerts that look like an attack, or like nothing harmless.

    The second test admits families that the built-in examples lack. A false alert fails it, since
    the site's traffic holds many fields of its kind.
    """
    guilty = _guilty_fields(model, alerts, _ALERT_WEIGHT).without(known[known.labels == HARMLESS])
    if len(guilty) == 0:
        return guilty
    other_margins, other_bounds, other_ngrams = _worst_ngrams(model, known[known.labels < 0].fields)
    familiar = other_ngrams[np.repeat(other_margins < 0, np.diff(other_bounds))]
    margins, bounds, ngrams = _worst_ngrams(model, guilty.fields)
    is_strange = pc.invert(pc.is_in(ngrams, pa.array(familiar)))
    strange = np.add.reduceat(np.asarray(is_strange), bounds[:-1], dtype=np.int64)
    return guilty[strange / np.diff(bounds) > -margins * _STRANGENESS_PER_MARGIN]


def _guilty_fields(model: AttackModel, requests: Requests, weight: float) -> LabelledFields:
    """Return the worst field of each request, labelled with the kind that it is most like."""
    margins, worst, kinds = model.worst_fields(requests.fields())
    masked = requests.masked_fields()[worst]
    return LabelledFields.of(masked.texts(), masked.parts, kinds, weight)[margins > PLAIN].usable()


def _worst_ngrams(model: AttackModel, fields: FieldSet) -> tuple[Floats, Integers, Hashes]:
    margins, windows = model.worst_windows(fields)
    bounds, hashes, _ = window_features(fields.data, fields.table, windows, model.lexicon)
    return margins, bounds, hashes
