"""One training, from what has been gathered to a published, refused or skipped version."""

import hashlib
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from importlib.metadata import version as package_version

import pyarrow as pa
import pyarrow.compute as pc
import redis

from urlsift.models import Detector, ModelError
from urlsift.models.examples import Example, load_examples
from urlsift.models.training import Labels, Preset, TrafficSummary, fit_detector
from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import Settings
from urlsift.service.core.text import counted
from urlsift.service.jobs.nightly.cluster import summarize_on_cluster
from urlsift.service.jobs.nightly.gate import compare
from urlsift.service.jobs.nightly.sample import recently_served
from urlsift.service.jobs.nightly.schedule import MIN_REQUESTS
from urlsift.service.jobs.nightly.shares import Share, cut_into_shares, merge
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review.verdicts import VerdictStore
from urlsift.service.storage.redis.traffic.progress import catch_up_blocking
from urlsift.service.storage.redis.training.labels import LabelStore
from urlsift.service.storage.redis.training.models import ModelCard, ModelRegistry, TrainingData
from urlsift.service.storage.redis.training.routines import RoutineStore
from urlsift.service.storage.redis.training.trainings import Result, Run, TrainingLog

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ending:
    outcome: Result
    version: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Inputs:
    requests: dict[date, int]  # by day, oldest first
    known_attacks: pa.Table
    attacks: pa.Table  # according to verdicts, as is `benign`
    benign: pa.Table
    refused: list[str]  # the ids of routines
    examples: list[Example]
    preset: Preset

    def labels(self) -> Labels:
        return Labels(self.known_attacks, self.attacks, self.benign, self.refused)

    def counts(self) -> TrainingData:
        return TrainingData.of(
            self.requests,
            known_attacks=len(self.known_attacks),
            attack_verdicts=len(self.attacks),
            benign_verdicts=len(self.benign),
        )

    def digest(self) -> str:
        """Return a name that changes whenever training again could give another model."""
        parts = [p.to_pydict() if isinstance(p, pa.Table) else p for p in vars(self).values()]
        return hashlib.sha256(repr([*parts, package_version("urlsift")]).encode()).hexdigest()[:16]


class TrainingJob:
    def __init__(self, settings: Settings, client: redis.Redis, run: Run) -> None:
        self._settings = settings
        self._client = client
        self._run = run
        self._keys = Keys(settings.key_prefix)
        self._registry = ModelRegistry(client, self._keys)
        self._started = time.monotonic()
        self._warnings: list[str] = []

    def execute(self) -> None:
        """Train and record how it ended. If Redis fails, raise, so that the run is tried again."""
        try:
            ending = self._attempt()
        except redis.RedisError:
            raise
        except Exception as error:  # nobody watches, so every cause must reach `urlsift status`
            is_expected = isinstance(error, UserError | ModelError | OSError)
            if not is_expected:
                logger.exception("Training %s met an unexpected error", self._run.id)
            cause = str(error) if is_expected else repr(error)
            ending = Ending("failed", reason=cause.partition("\n")[0])
        TrainingLog(self._client, self._keys).update(
            lambda state: state.finish(self._run.id, now=datetime.now(UTC), **vars(ending))
        )
        logger.log(
            logging.WARNING if ending.outcome in ("refused", "failed") else logging.INFO,
            "Training %s %s: %s",
            self._run.id,
            ending.outcome,
            ending.reason or ending.version,
        )

    def _attempt(self) -> Ending:
        # An earlier attempt may have died between publishing and saying so.
        card = self._registry.history().card_of_run(self._run.id)
        if card is None:
            archive = Archive.open(self._settings)
            inputs = self._gather(archive)
            if reason := self._reason_to_skip(inputs):
                return Ending("skipped", reason=reason)
            card = self._train(archive, inputs)
        if card.refusal:
            return Ending("refused", card.version, card.refusal)
        if (active := self._registry.active_version()) != card.version:
            return Ending("held", card.version, f"The rollback to {active} holds.")
        return Ending("published", card.version)

    def _gather(self, archive: Archive) -> Inputs:
        catch_up_blocking(self._client, self._keys)
        days = archive.days(newest=self._settings.training_days)
        verdicts = VerdictStore(self._client, self._keys).training_requests()
        known = LabelStore(self._client, self._keys).table()
        is_judged = pc.is_in(known["url"], verdicts["url"].combine_chunks())
        return Inputs(
            requests={day: archive.count(day) for day in days},
            known_attacks=known.filter(pc.invert(is_judged)),
            attacks=verdicts.filter(pc.field("verdict") == "attack"),
            benign=verdicts.filter(pc.field("verdict") == "benign"),
            refused=sorted(RoutineStore(self._client, self._keys).refused()),
            examples=load_examples(self._settings.examples_dir),
            preset=self._settings.preset,
        )

    def _reason_to_skip(self, inputs: Inputs) -> str | None:
        data, history = inputs.counts(), self._registry.history()
        if data.requests == 0:
            return "No requests have been recorded yet."
        if inputs.preset == "paper" and data.known_attacks + data.attack_verdicts == 0:
            return "The paper preset learns only from known attacks, and there are none."
        if self._run.trigger == "manual":
            return None
        if data.requests < MIN_REQUESTS:
            return f"It needs {MIN_REQUESTS} requests, and found {data.requests}."
        active = history.card(history.active)
        if active and active.inputs_digest == inputs.digest():
            return f"Nothing has changed since {active.version} was trained."
        return None

    def _train(self, archive: Archive, inputs: Inputs) -> ModelCard:
        shares = cut_into_shares(inputs.requests)
        summary = merge(self._summaries(archive, shares, inputs.preset), inputs.preset)
        # The gate judges the very bytes that the scorers will load.
        file = fit_detector(summary, inputs.labels(), examples=inputs.examples).to_bytes()
        candidate = Detector.from_bytes(file)

        served = recently_served(shares[0].read(archive))
        comparison = compare(candidate, self._best(inputs.preset), served, inputs.examples)
        checks = comparison.checks
        card = ModelCard(
            run=self._run.id,
            trigger=self._run.trigger,
            created_at=datetime.now(UTC),
            seconds=round(time.monotonic() - self._started, 1),
            preset=inputs.preset,
            data=inputs.counts(),
            inputs_digest=inputs.digest(),
            compared_with=comparison.reference,
            checks=checks,
            warnings=[*self._warnings, *(c.summary for c in checks if c.result == "warn")],
            refusal=" ".join(check.summary for check in checks if check.result == "refuse") or None,
            detector=candidate.card,
        )
        return self._registry.publish(card, file, is_best=comparison.is_best)

    def _summaries(
        self, archive: Archive, shares: list[Share], preset: Preset
    ) -> Iterator[TrafficSummary]:
        scheduler = self._settings.dask_scheduler
        if not scheduler:
            yield from (share.summarize(archive, preset) for share in shares)
            return
        address = self._settings.archive_url or archive.storage.root
        unread = 0
        results = summarize_on_cluster(scheduler, address, shares, preset)
        for share, summary in zip(shares, results, strict=True):
            unread += summary is None
            yield summary or share.summarize(archive, preset)
        if unread:
            self._warnings.append(
                f"Dask's nodes could not read {counted(unread, 'share')} of the archive, so the "
                "worker did. Set URLSIFT_ARCHIVE_URL to an address that they all reach."
            )

    def _best(self, preset: Preset) -> tuple[str, Detector] | None:
        """Return the best version, if it has this preset and can be loaded."""
        history = self._registry.history()
        card = history.card(history.best)
        if card is None or card.preset != preset:
            return None
        try:
            return card.version, self._registry.detector(card.version)
        except (ModelError, UserError) as error:  # then a replacement is all the more needed
            self._warnings.append(f"{card.version} could not be loaded for comparison: {error}.")
            return None
