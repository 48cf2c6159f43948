"""Labels name requests, but the model learns fields. This finds the fields that they mean."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.texts import Texts
from urlsift.models.attack.model import AttackModel
from urlsift.models.attack.windows import KIND, PLAIN
from urlsift.models.requests import Requests
from urlsift.models.training.labelled_fields import HARMLESS, LabelledFields
from urlsift.models.training.samples import field_ranks
from urlsift.featurizer.secrets import MASK

Labelled: TypeAlias = pa.Table | pa.RecordBatch | Texts

VET = -2.0
ALERT_WEIGHT = 2.0
VERDICT_WEIGHT = 20.0


@dataclass(frozen=True)
class Labels:
    """Requests of known nature: URLs, or tables with `url` and maybe `user_agent` and `referer`."""

    alerts: Labelled = ()
    """Attacks according to a rule system. They are vetted, because many such alerts are false."""
    attacks: Labelled = ()
    """Attacks according to an analyst."""
    benign: Labelled = ()
    """Harmless according to an analyst. This overrides an alert."""


def guilty_fields(model, labelled, weight, least=PLAIN):
    requests = Requests.of_table(labelled)
    fields = requests.fields()
    margins, windows = model.worst_windows(fields)
    worst = fields.highest_of_each_row(margins)
    texts = requests.masked_fields()[worst].texts()
    usable = ~pc.match_substring(texts, MASK).to_numpy(zero_copy_only=False) & (
        margins[worst] > least
    )
    return LabelledFields.of(texts, fields.parts[worst], windows[worst, KIND], weight)[usable]


def benign_fields(labelled):
    fields = Requests.of_table(labelled).masked_fields()
    return LabelledFields.of(fields.texts(), fields.parts, HARMLESS, VERDICT_WEIGHT)
