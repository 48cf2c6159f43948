"""Saying in plain words what is unusual about a request."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.features import events
from urlsift.featurizer.kernels.hashing import Ids
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.models.detector.evidence import parameter_names
from urlsift.models.detector.novelty.profile import SiteProfile

_BY_ASPECT = {
    events.OF_PATH: "few or no clients have been served this path",
    events.OF_KEY_SET: "this path rarely or never gets this set of parameters",
    events.OF_KEY: "`{}` is rarely or never sent to this path",
    events.OF_VALUE: "`{}` nearly always has one of a few other values",
    events.OF_LENGTH: "`{}` rarely or never has this length",
    events.OF_MAKEUP: "`{}` rarely or never has this mix of letters, digits and symbols",
    events.OF_SYMBOL: "`{}` holds a character that it rarely or never has",
    events.OF_REPEATS: "`{}` repeats a character that it rarely or never repeats",
}
_BY_USUAL_MAKEUP = {
    events.DIGITS: "`{}` has always been digits",
    events.LETTERS: "`{}` has always been letters",
}
_BEFORE, _NAMED, _AFTER = zip(
    *(reason.partition("{}") for reason in (*_BY_ASPECT.values(), *_BY_USUAL_MAKEUP.values())),
    strict=True,
)


def reasons(
    profile: SiteProfile, fields: FieldSet, masked: FieldSet, hosts: Ids, in_training: bool
) -> pa.StringArray:
    """Return a sentence for each URL. Names come from `masked`, the same URLs without secrets."""
    _, worst = profile.surprises(fields, hosts, in_training)
    reason = worst[:, events.ASPECT].astype(np.int64)
    of_characters = np.flatnonzero(reason >= events.OF_MAKEUP)
    usual = profile.usual_makeups(worst[of_characters, events.CONTEXT])
    for place, makeup in enumerate(_BY_USUAL_MAKEUP, len(_BY_ASPECT)):
        reason[of_characters[usual == makeup]] = place

    names = parameter_names(masked[worst[:, events.FIELD].astype(np.intp)])
    names = pc.if_else(np.array(_NAMED, bool)[reason], names, "")
    before, after = (pa.array(halves, pa.string()).take(reason) for halves in (_BEFORE, _AFTER))
    return pc.binary_join_element_wise(before, names, after, "")
