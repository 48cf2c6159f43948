"""The detector: an attack model and a site profile behind one `score` call."""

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
from urlsift.featurizer.kernels.texts import Texts
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import VALUE
from urlsift.models.detector import model_file
from urlsift.models.detector.evidence import REFERER_PLACE, USER_AGENT_PLACE
from urlsift.models.detector.novelty.profile import SiteProfile
from urlsift.models.detector.paper import PaperModel
from urlsift.models.detector.requests import Requests, distinct
from urlsift.models.detector.scores import Scores, ScoringTrace
from urlsift.models.errors import ModelError
from urlsift.models.examples import Example, load_examples
from urlsift.models.text.model import TextModel

_MARGIN_SCALE = 2.0  # the margin that scores 0.75
_RARITY_SCALE = 2.0  # the rarity that gives a novelty of 0.5: about one request in 400
_RESULT = np.dtype([("margin", "f8"), ("rarity", "f8"), ("place", "i4"), ("kind", "i4")])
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
    """With the `paper` preset this scores the URLs, and the attack model only explains."""
    card: dict[str, Any] = field(default_factory=dict)
    """What the model was trained on."""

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
        urls: Texts,
        *,
        user_agents: Texts | None = None,
        referers: Texts | None = None,
        in_training: bool = False,
    ) -> Scores:
        """Score absolute URLs or request targets, given as text, bytes or an Arrow array.

        `user_agents` and `referers` hold one header or None for each URL. Set `in_training` for
        requests that the model was trained on, so that none makes itself look usual.
        """
        requests = Requests.of(urls, user_agents, referers)
        targets, places = distinct(requests.urls)
        judged = np.empty(len(targets), _RESULT)
        step = 1 + len(targets) * _BYTES_AT_ONCE // (1 + targets.nbytes)
        for start in range(0, len(targets), step):
            some = slice(start, start + step)
            self._judge_urls(targets[some], in_training, judged[some])
        judged = judged.take(places)
        if self.paper_model is None:
            self._judge_header(requests.user_agents, USER_AGENT_PLACE, judged)
            self._judge_header(requests.referers, REFERER_PLACE, judged)
        # Unlike a sigmoid, these curves never round to 1, so the top keeps its order.
        margins, rarities = judged["margin"], judged["rarity"]
        return Scores(
            0.5 + 0.5 * margins / (np.abs(margins) + _MARGIN_SCALE),
            rarities / (rarities + _RARITY_SCALE),
            ScoringTrace(requests, judged["place"], judged["kind"], in_training),
            self.attack_model,
            self.profile,
        )

    def _judge_urls(self, urls: pa.BinaryArray, in_training: bool, out: NDArray[np.void]) -> None:
        fields = FieldSet.of_urls(urls)
        margins, worst, out["kind"] = self.attack_model.worst_fields(fields)
        out["place"] = worst - fields.first_of_each_row()
        out["margin"] = margins if self.paper_model is None else self.paper_model.margins(urls)
        out["rarity"] = 0 if self.profile is None else self.profile.rarity(fields, in_training)

    def _judge_header(self, header: pa.BinaryArray, place: int, out: NDArray[np.void]) -> None:
        if header.null_count == len(header):
            return
        texts, places = distinct(header)
        margins, _, kinds = self.attack_model.worst_fields(FieldSet.of_texts(texts, VALUE))
        worse = np.flatnonzero(margins[places] > out["margin"])
        out["margin"][worse], out["kind"][worse] = margins[places[worse]], kinds[places[worse]]
        out["place"][worse] = place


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
