"""The detector: a text model, a site model and a site profile behind one `score` call."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer.kernels.texts import Texts
from urlsift.models.detector import model_file
from urlsift.models.detector.judging import EXPLOIT_KIND, RESULT, Judge
from urlsift.models.detector.novelty.profile import SiteProfile
from urlsift.models.detector.paper import PaperModel
from urlsift.models.detector.requests import Frame, Requests
from urlsift.models.detector.scores import Scores, ScoringTrace
from urlsift.models.detector.starter import starter_parts
from urlsift.models.detector.targets import Targets
from urlsift.models.examples import Example
from urlsift.models.exploits import Catalogue
from urlsift.models.site.model import SiteModel
from urlsift.models.text.model import TextModel

_MARGIN_SCALE = 2.0  # the margin that scores 0.75
_EXPLOIT_MARGIN = 18.0  # which scores 0.95


@dataclass(frozen=True, eq=False)
class Detector:
    """Scores URLs. It is immutable, so threads can share one.

    Get one from `starter`, `load`, or `urlsift.models.training.fit_detector`.

    Examples
    --------
    >>> Detector.starter().score(["/item?id=7", "/item?id=7' or 1=1--"]).malicious.tolist()
    [False, True]
    """

    attack_model: TextModel = field(repr=False)
    profile: SiteProfile | None = field(default=None, repr=False)
    paper_model: PaperModel | None = field(default=None, repr=False)
    """With the `paper` preset this scores the URLs, and the text model only explains."""
    card: dict[str, Any] = field(default_factory=dict)
    """What the model was trained on."""
    site_model: SiteModel | None = field(default=None, repr=False)
    exploits: Catalogue = field(default_factory=Catalogue.built_in, repr=False)
    """A match is malicious whatever the models say. The catalogue is no part of a model file."""

    @staticmethod
    def starter(examples: Sequence[Example] | None = None) -> "Detector":
        """Return the model of the built-in examples, or of others. Those are fitted once."""
        return _starter(None if examples is None else tuple(examples))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model file."""
        return cls(**model_file.read(path))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Read the content of a model file."""
        return cls(**model_file.unpack(content, "the model"))

    def to_bytes(self) -> bytes:
        """Return the content of a model file."""
        return model_file.pack(
            self.card,
            attack_model=self.attack_model,
            profile=self.profile,
            paper_model=self.paper_model,
            site_model=self.site_model,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file. A reader finds the old file or the new one, never half of one."""
        model_file.write(self.to_bytes(), path)

    def score(
        self,
        urls: Texts | Frame,
        *,
        hosts: Texts | None = None,
        user_agents: Texts | None = None,
        referers: Texts | None = None,
        in_training: bool = False,
    ) -> Scores:
        """Score absolute URLs or request targets: a list or a column of pandas, polars or Arrow.

        `hosts`, `user_agents` and `referers` hold one item or None for each URL. A frame with the
        columns `url` and maybe `host`, `user_agent` and `referer` stands for all four. Set
        `in_training` for requests that the model was trained on, so that none makes itself usual.
        """
        requests = Requests.of(urls, user_agents, referers, hosts)
        judge = Judge(self.attack_model, self.site_model)
        host_ids = judge.hosts_of(requests)
        targets = Targets(requests.urls, host_ids)
        results = np.empty(len(targets), RESULT)
        for some, fields in targets.blocks():
            out = results[some]
            out["margin"], worst, out["kind"] = judge.worst(fields, targets.hosts[some])
            out["place"], out["exploit"] = worst - fields.first_of_each_row(), -1
            if self.paper_model is not None:
                out["margin"] = self.paper_model.margins(targets.urls[some])
        if self.paper_model is None:
            self._add_exploits(targets.urls, results)
        results = results.take(targets.places)
        if self.paper_model is None:
            judge.add_headers(requests, host_ids, results)
        # Unlike a sigmoid, this curve never rounds to 1, so the top keeps its order.
        score = 0.5 + 0.5 * results["margin"] / (np.abs(results["margin"]) + _MARGIN_SCALE)
        index = urls.index if hasattr(urls, "iloc") else None  # type: ignore[union-attr]
        trace = ScoringTrace(requests, host_ids, targets, results, in_training, index)
        return Scores(score, trace, judge, self.profile, self.exploits)

    def _add_exploits(self, urls: pa.BinaryArray, out: NDArray[np.void]) -> None:
        entries, places = self.exploits.match(urls)
        matched = np.flatnonzero(entries >= 0)
        if len(matched):
            missed = matched[out["margin"][matched] < 0]
            out["kind"][missed], out["place"][missed] = EXPLOIT_KIND, places[missed]
            out["margin"][matched] = np.maximum(out["margin"][matched], _EXPLOIT_MARGIN)
            out["exploit"] = entries


@lru_cache(maxsize=4)
def _starter(examples: tuple[Example, ...] | None) -> Detector:
    return Detector(**starter_parts(examples))
