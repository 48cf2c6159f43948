"""The detector: an attack model and a site profile behind one `score` call."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from urlsift.featurizer.field_set import FieldSet
from urlsift.featurizer.fields import USER_AGENT
from urlsift.featurizer.texts import Floats, Texts
from urlsift.models import model_file
from urlsift.models.attack.model import AttackModel
from urlsift.models.errors import ModelError
from urlsift.models.novelty.profile import SiteProfile
from urlsift.models.paper import PaperModel
from urlsift.models.requests import Requests, distinct
from urlsift.models.scores import Scores

_MARGIN_SCALE = 2.0  # the margin that scores 0.75
_RARITY_SCALE = 7.0  # nats that give a novelty of 0.5: about one request in a thousand
_URLS_AT_ONCE = 4096  # keeps the tables of fields and events in the processor's cache


@dataclass(frozen=True, eq=False)
class Detector:
    """Scores URLs. It is immutable, so threads can share one.

    Get one from `starter`, `load`, or `urlsift.models.training.fit_detector`.

    Examples
    --------
    >>> Detector.starter().score(["/item?id=7", "/item?id=7' or 1=1--"]).malicious.tolist()
    [False, True]
    """

    attack_model: AttackModel = field(repr=False)
    profile: SiteProfile | None = field(default=None, repr=False)
    paper_model: PaperModel | None = field(default=None, repr=False)
    """With the `paper` preset this scores the URLs, and the attack model only explains."""
    card: dict[str, Any] = field(default_factory=dict)
    """What the model was trained on."""

    @staticmethod
    def starter() -> "Detector":
        """Return the model of the built-in examples alone. The first call trains and caches it."""
        from urlsift.models.starter import load_starter

        return load_starter()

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
        margins, rarities = np.empty(len(targets)), np.empty(len(targets))
        for start in range(0, len(targets), _URLS_AT_ONCE):
            some = slice(start, start + _URLS_AT_ONCE)
            margins[some], rarities[some] = self._judge_urls(targets[some], in_training)
        margins, rarities = margins[places], rarities[places]
        for header in (requests.user_agents, requests.referers):
            if self.paper_model is None and header.null_count < len(header):
                margins = np.maximum(margins, self._judge_header(header))
        # Unlike a sigmoid, these curves never round to 1, so the top keeps its order.
        score = 0.5 + 0.5 * margins / (np.abs(margins) + _MARGIN_SCALE)
        novelty = rarities / (rarities + _RARITY_SCALE)
        return Scores(score, novelty, requests, self.attack_model, self.profile, in_training)

    def _judge_urls(self, urls: pa.BinaryArray, in_training: bool) -> tuple[Floats, Floats]:
        fields = FieldSet.of_urls(urls)
        if self.paper_model is None:
            field_margins, _ = self.attack_model.worst_windows(fields)
            margins = np.maximum.reduceat(field_margins, fields.first_of_each_row())
        else:
            margins = self.paper_model.margins(urls)
        if self.profile is None:
            return margins, np.zeros(len(urls))
        return margins, self.profile.rarity(fields, in_training)

    def _judge_header(self, header: pa.BinaryArray) -> Floats:
        texts, places = distinct(header)
        margins, _ = self.attack_model.worst_windows(FieldSet.of_texts(texts, USER_AGENT))
        return margins[places]
