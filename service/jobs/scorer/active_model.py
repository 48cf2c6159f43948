"""The model that a process scores with, which follows the registry and the user's exploits."""

import logging
from dataclasses import dataclass, replace

from urlsift.models import Detector, ModelError
from urlsift.models.exploits import CatalogueFile
from urlsift.service.core.errors import UserError
from urlsift.service.core.records import request_batch
from urlsift.service.findings.scoring import score_requests
from urlsift.service.storage.redis.training.models import STARTER, ModelRegistry

logger = logging.getLogger(__name__)

WARM_UP_URLS = [b"/search?q=%3Cscript%3Ealert(1)%3C/script%3E&password=x", b"/vpn/../vpns/a"]


@dataclass(frozen=True)
class Model:
    version: str
    detector: Detector


class ActiveModel:
    """Read `model` once for each pass: `refresh` may replace it from another thread."""

    def __init__(self, registry: ModelRegistry, exploits: CatalogueFile) -> None:
        self._registry = registry
        self._exploits = exploits
        self._unusable_version: str | None = None
        self.problem: str | None = None  # why the active version is not the one in use
        # With the active model damaged, the API must still start, so that it can be rolled back.
        self.model = self._load_active(in_use=None) or self._load(STARTER)

    def refresh(self) -> None:
        if model := self._load_active(self.model.version):
            self.model = model
            logger.info("Scoring with model %s", model.version)
        self._exploits.refresh()
        if self.model.detector.exploits is not self._exploits.catalogue:
            self.model = replace(self.model, detector=self._with_exploits(self.model.detector))

    def _load_active(self, in_use: str | None) -> Model | None:
        """Return the active model, unless it is in use already or cannot be loaded."""
        version = self._registry.active_version()
        if version == self._unusable_version:
            return None
        self.problem = self._unusable_version = None
        try:
            return None if version == in_use else self._load(version)
        except (ModelError, UserError) as error:
            self._unusable_version = version
            self.problem = f"model {version} cannot be loaded: {error}"
            logger.error("%s", self.problem)
            return None

    def _load(self, version: str) -> Model:
        detector = self._with_exploits(self._registry.detector(version))
        # The first pass loads the compiled kernels, which no request should wait for.
        score_requests(detector, request_batch({"url": WARM_UP_URLS}), b"any key")
        return Model(version, detector)

    def _with_exploits(self, detector: Detector) -> Detector:
        return replace(detector, exploits=self._exploits.catalogue)
