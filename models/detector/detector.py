"""The detector: a text model, a site model and a site profile behind one `score` call."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer.kernels.cache import cache_folder, source_digest
from urlsift.featurizer.kernels.hashing import Ids
from urlsift.featurizer.kernels.texts import Texts
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.models.detector import model_file
from urlsift.models.detector.judging import EXPLOIT_KIND, RESULT, Judge, distinct_on_hosts
from urlsift.models.detector.novelty.profile import SiteProfile
from urlsift.models.detector.paper import PaperModel
from urlsift.models.detector.requests import Frame, Requests
from urlsift.models.detector.scores import Scores, ScoringTrace
from urlsift.models.errors import ModelError
from urlsift.models.examples import Example, load_examples
from urlsift.models.exploits import Catalogue
from urlsift.models.site.model import SiteModel
from urlsift.models.text.model import TextModel

_MARGIN_SCALE = 2.0  # the margin that scores 0.75
_EXPLOIT_MARGIN = 18.0  # which scores 0.95
_RARITY_SCALE = 2.0  # the rarity that gives a novelty of 0.5: about one request in 400
_BYTES_AT_ONCE = 4 << 20  # of URLs, which bounds the tables of fields and events
_STARTER_SOURCES = (
    *("featurizer/kernels", "featurizer/parsing", "featurizer/features"),
    *("models/estimators", "models/examples", "models/text"),
)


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
        """Return the model of the built-in examples, or of others. It is trained on first use."""
        return _starter(None if examples is None else tuple(examples))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model file."""
        try:
            content = Path(path).read_bytes()
        except OSError as error:
            raise ModelError(f"cannot read the model {path}: {error.strerror}") from error
        return cls(**model_file.unpack(content, str(path)))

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
        partial = Path(f"{path}.{os.getpid()}.partial")
        try:
            partial.write_bytes(self.to_bytes())
            partial.replace(path)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise ModelError(f"cannot write the model {path}: {error.strerror}") from error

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
        targets, their_hosts, places = distinct_on_hosts(requests.urls, host_ids)
        results = np.empty(len(targets), RESULT)
        step = 1 + len(targets) * _BYTES_AT_ONCE // (1 + targets.nbytes)
        for start in range(0, len(targets), step):
            some = slice(start, start + step)
            self._judge_urls(judge, targets[some], their_hosts[some], in_training, results[some])
        results["exploit"] = -1
        if self.paper_model is None:
            self._add_exploits(targets, results)
        results = results.take(places)
        if self.paper_model is None:
            judge.add_headers(requests, host_ids, results)
        # Unlike a sigmoid, these curves never round to 1, so the top keeps its order.
        margins, rarities = results["margin"], results["rarity"]
        index = urls.index if hasattr(urls, "iloc") else None  # type: ignore[union-attr]
        return Scores(
            0.5 + 0.5 * margins / (np.abs(margins) + _MARGIN_SCALE),
            rarities / (rarities + _RARITY_SCALE),
            ScoringTrace(requests, host_ids, results, in_training, index),
            judge,
            self.profile,
            self.exploits,
        )

    def _add_exploits(self, urls: pa.BinaryArray, out: NDArray[np.void]) -> None:
        entries, places = self.exploits.match(urls)
        matched = np.flatnonzero(entries >= 0)
        if len(matched):
            missed = matched[out["margin"][matched] < 0]
            out["kind"][missed], out["place"][missed] = EXPLOIT_KIND, places[missed]
            out["margin"][matched] = np.maximum(out["margin"][matched], _EXPLOIT_MARGIN)
            out["exploit"] = entries

    def _judge_urls(
        self,
        judge: Judge,
        urls: pa.BinaryArray,
        hosts: Ids,
        in_training: bool,
        out: NDArray[np.void],
    ) -> None:
        fields = FieldSet.of_urls(urls)
        margins, worst, out["kind"] = judge.worst(fields, hosts)
        out["place"] = worst - fields.first_of_each_row()
        out["margin"] = margins if self.paper_model is None else self.paper_model.margins(urls)
        if self.profile is None:
            out["rarity"] = 0
        else:
            out["rarity"] = self.profile.rarity(fields, hosts, in_training)


@lru_cache(maxsize=4)
def _starter(examples: tuple[Example, ...] | None) -> Detector:
    """Return the model of `examples`, or of the built-in ones. Train it if the cache lacks it."""
    recipe = f"{source_digest(*_STARTER_SOURCES)} {examples!r}"
    path = cache_folder() / f"starter-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.npz"
    try:
        return Detector.load(path)
    except ModelError:
        from urlsift.models.text.fitting.from_examples import fit_to_examples

        taught = load_examples() if examples is None else examples
        model = fit_to_examples(taught)
        card = {"preset": "starter", "examples": len(taught), "clusters": model.kinds.tolist()}
        starter = Detector(model, card=card)
        starter.save(path)
        return starter
