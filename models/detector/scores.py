"""What a detector says about some requests."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from urlsift.featurizer import MAX_URL_BYTES
from urlsift.featurizer.kernels.hashing import Ids
from urlsift.featurizer.kernels.texts import Floats
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.models.detector.evidence import EVIDENCE_TYPE, evidence_of, fields_at
from urlsift.models.detector.judging import Judge
from urlsift.models.detector.novelty.profile import SiteProfile
from urlsift.models.detector.novelty.reasons import reasons
from urlsift.models.detector.requests import Frame, Requests
from urlsift.models.detector.targets import Targets
from urlsift.models.exploits import Catalogue

THRESHOLD = 0.5  # of `score` for `malicious`, and of `novelty` for `unusual`
_RARITY_SCALE = 2.0  # the rarity that gives a novelty of 0.5: about one request in 400


class ScoringTrace(NamedTuple):
    """What the scoring pass leaves for the explanations."""

    requests: Requests
    hosts: Ids
    targets: Targets
    results: NDArray[np.void]  # of the type `judging.RESULT`
    in_training: bool
    index: Any  # of the pandas object that was scored, or None


@dataclass(frozen=True, eq=False)
class Scores:
    """One row for each request. All but `score` is worked out when it is first read."""

    score: Floats
    """How much the request looks like an attack, in [0, 1]."""

    _trace: ScoringTrace = field(repr=False)
    _judge: Judge = field(repr=False)
    _profile: SiteProfile | None = field(repr=False)
    _exploits: Catalogue = field(repr=False)

    def __len__(self) -> int:
        return len(self.score)

    @cached_property
    def novelty(self) -> Floats:
        """How unusual the request is for this site, in [0, 1]. It is 0 without a site profile."""
        targets, in_training = self._trace.targets, self._trace.in_training
        rarities = np.zeros(len(targets))
        if self._profile is not None:
            for some, fields in targets.blocks():
                rarities[some] = self._profile.rarity(fields, targets.hosts[some], in_training)
        return np.asarray((rarities / (rarities + _RARITY_SCALE))[targets.places])

    @cached_property
    def malicious(self) -> NDArray[np.bool_]:
        """Whether the score reaches the threshold."""
        return self.score >= THRESHOLD

    @cached_property
    def kind(self) -> pa.StringArray:
        """The family of the attack, such as `sqli`. Null on harmless rows."""
        names = pa.array([*self._judge.text.kinds.tolist(), "exploit"], pa.string())
        return names.take(pa.array(self._trace.results["kind"] % len(names), mask=~self.malicious))

    @cached_property
    def exploit(self) -> pa.StructArray:
        """The `id`, `name`, `product` and `cwe` of the known exploit that matches. Null if none."""
        return self._exploits.describe(self._trace.results["exploit"].copy())

    @cached_property
    def masked(self) -> Requests:
        """The requests with their secrets masked, fit to store or show."""
        return self._trace.requests.masked()

    @cached_property
    def evidence(self) -> pa.StructArray:
        """The `part`, `name` and decoded, masked `text` of the guilty field. Null if harmless."""
        if not self.malicious.any():
            return pa.nulls(len(self), EVIDENCE_TYPE)
        return _spread(evidence_of(self._judge.text, self._guilty(self.masked)), self.malicious)

    @cached_property
    def payload(self) -> pa.BinaryArray:
        """The guilty field decoded and *not* masked: hash it, never store it. Null if harmless."""
        guilty = self._guilty(self._trace.requests)
        return _spread(self._judge.text.decoded(guilty, MAX_URL_BYTES), self.malicious)

    @cached_property
    def unusual(self) -> pa.StringArray:
        """What is unusual, in plain words.

        Null unless novelty reaches the threshold, or the guilty field departs from its key group.
        """
        return pc.coalesce(self._usual_values(), self._novel_reasons())

    def to_arrow(self) -> pa.Table:
        """Return a table with a row for each request. It holds no URL, and so no secret."""
        names = ("score", "novelty", "malicious", "kind", "evidence", "exploit", "unusual")
        return pa.table({name: getattr(self, name) for name in names})

    def to_pandas(self) -> Frame:
        """Return `to_arrow` as a frame, with the index of the frame or series that was scored."""
        frame = self.to_arrow().to_pandas()
        return frame if self._trace.index is None else frame.set_axis(self._trace.index)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Let `polars.DataFrame(scores)`, and any other reader of Arrow, take the table."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def _novel_reasons(self) -> pa.StringArray:
        trace, is_novel = self._trace, self.novelty >= THRESHOLD
        if self._profile is None or not is_novel.any():
            return pa.nulls(len(self), pa.string())
        fields, masked = (
            FieldSet.of_urls(requests.urls.filter(is_novel))
            for requests in (trace.requests, self.masked)
        )
        found = reasons(self._profile, fields, masked, trace.hosts[is_novel], trace.in_training)
        return _spread(found, is_novel)

    def _usual_values(self) -> pa.StringArray:
        trace, site, flagged = self._trace, self._judge.site, self.malicious
        if site is None or not flagged.any():
            return pa.nulls(len(self), pa.string())
        guilty = fields_at(trace.requests.filter(flagged), trace.results["place"][flagged])
        usual = pa.array(site.usual(*guilty, trace.hosts[flagged]), pa.string())
        names = self.evidence.field("name").filter(flagged)
        subjects = pc.binary_join_element_wise("`", names, "`", "").fill_null(
            "this part of the path"
        )
        return _spread(pc.binary_join_element_wise(subjects, " usually holds ", usual, ""), flagged)

    def _guilty(self, requests: Requests) -> FieldSet:
        flagged = self.malicious
        fields, guilty = fields_at(requests.filter(flagged), self._trace.results["place"][flagged])
        return fields[guilty]


def _spread(values: pa.Array, chosen: NDArray[np.bool_]) -> pa.Array:
    """Put the values of the chosen rows in their places among nulls."""
    return values.take(pa.array(np.cumsum(chosen) - 1, mask=~chosen))
