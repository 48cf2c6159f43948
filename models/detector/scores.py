"""What a detector says about some requests."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer import MAX_URL_BYTES
from urlsift.featurizer.kernels.texts import Floats
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.models.detector.evidence import EVIDENCE_TYPE, evidence_of, fields_at
from urlsift.models.detector.novelty.profile import SiteProfile
from urlsift.models.detector.novelty.reasons import reasons
from urlsift.models.detector.requests import Requests
from urlsift.models.text.model import TextModel

THRESHOLD = 0.5  # of `score` for `malicious`, and of `novelty` for `unusual`


class ScoringTrace(NamedTuple):
    """What the scoring pass leaves for the explanations."""

    requests: Requests
    places: NDArray[np.int32]  # of each request's worst field, among its own
    kinds: NDArray[np.int32]
    in_training: bool


@dataclass(frozen=True, eq=False)
class Scores:
    """One row for each request. The explanations are worked out when they are first read."""

    score: Floats
    """How much the request looks like an attack, in [0, 1]."""
    novelty: Floats
    """How unusual it is for this site, in [0, 1]. It is 0 without a site profile."""

    _trace: ScoringTrace = field(repr=False)
    _attack_model: TextModel = field(repr=False)
    _profile: SiteProfile | None = field(repr=False)

    def __len__(self) -> int:
        return len(self.score)

    @cached_property
    def malicious(self) -> NDArray[np.bool_]:
        """Whether the score reaches the threshold."""
        return self.score >= THRESHOLD

    @cached_property
    def kind(self) -> pa.StringArray:
        """The family of the attack, such as `sqli`. Null on harmless rows."""
        kinds = pa.array(self._trace.kinds, mask=~self.malicious)
        return self._attack_model.kind_names.take(kinds)

    @cached_property
    def masked(self) -> Requests:
        """The requests with their secrets masked, fit to store or show."""
        return self._trace.requests.masked()

    @cached_property
    def evidence(self) -> pa.StructArray:
        """The `part`, `name` and decoded, masked `text` of the guilty field. Null if harmless."""
        if not self.malicious.any():
            return pa.nulls(len(self), EVIDENCE_TYPE)
        return _spread(evidence_of(self._attack_model, self._guilty(self.masked)), self.malicious)

    @cached_property
    def payload(self) -> pa.BinaryArray:
        """The guilty field decoded and *not* masked: hash it, never store it. Null if harmless."""
        guilty = self._guilty(self._trace.requests)
        return _spread(self._attack_model.decoded(guilty, MAX_URL_BYTES), self.malicious)

    @cached_property
    def unusual(self) -> pa.StringArray:
        """What is unusual, in plain words. Null unless novelty reaches the threshold."""
        is_novel = self.novelty >= THRESHOLD
        if self._profile is None or not is_novel.any():
            return pa.nulls(len(self), pa.string())
        fields, masked = (
            FieldSet.of_urls(requests.urls.filter(is_novel))
            for requests in (self._trace.requests, self.masked)
        )
        return _spread(reasons(self._profile, fields, masked, self._trace.in_training), is_novel)

    def _guilty(self, requests: Requests) -> FieldSet:
        return fields_at(requests.filter(self.malicious), self._trace.places[self.malicious])


def _spread(values: pa.Array, chosen: NDArray[np.bool_]) -> pa.Array:
    """Put the values of the chosen rows in their places among nulls."""
    return values.take(pa.array(np.cumsum(chosen) - 1, mask=~chosen))
