"""Naming the field that made a request look like an attack."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer.kernels.texts import Integers
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import FRAGMENT, KEY, NAME_END, NAME_START, PART_NAMES, VALUE
from urlsift.models.detector.requests import Requests
from urlsift.models.text.model import TextModel

EVIDENCE_TYPE = pa.struct([(name, pa.string()) for name in ("part", "name", "text")])
USER_AGENT_PLACE, REFERER_PLACE = -2, -1  # a request's last two fields

_PARTS = pa.array(PART_NAMES, pa.string())
_UNNAMED = ~np.isin(range(len(PART_NAMES)), (KEY, VALUE, FRAGMENT))
_EVIDENCE_BYTES = 200
_NAME_BYTES = 80


def fields_at(requests: Requests, places: NDArray[np.int32]) -> tuple[FieldSet, Integers]:
    """Return the requests' fields, and the index of the one at each request's own `places`."""
    fields = requests.fields()
    firsts = fields.first_of_each_row()
    ends = np.append(firsts[1:], len(fields))
    return fields, np.asarray(np.where(places < 0, ends, firsts) + places)


def evidence_of(model: TextModel, fields: FieldSet) -> pa.StructArray:
    """Return each field's part, name, and decoded text around its worst window."""
    parts = fields.parts
    names = parameter_names(fields).take(pa.array(np.arange(len(parts)), mask=_UNNAMED[parts]))
    texts = _as_text(model.decoded(fields, _EVIDENCE_BYTES), _EVIDENCE_BYTES)
    columns = [_PARTS.take(pa.array(parts)), names, texts]
    return pa.StructArray.from_arrays(columns, fields=list(EVIDENCE_TYPE))


def parameter_names(fields: FieldSet) -> pa.StringArray:
    """Return the name of each field's parameter as it was sent, cut to a readable length."""
    return _as_text(fields.texts(NAME_START, NAME_END), _NAME_BYTES)


def _as_text(texts: pa.BinaryArray, limit: int) -> pa.StringArray:
    decoded = [text[:limit].decode(errors="replace") for text in texts.to_pylist()]
    return pa.array(decoded, pa.string())
