"""One training, from what has been gathered to a published, refused or skipped version."""

import hashlib
import logging
import time
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, date, datetime
from importlib.metadata import version as package_version

import pyarrow.compute as pc
import redis

from urlsift.models import Detector, ModelError
from urlsift.models.examples import load_examples
from urlsift.models.training import Preset, fit_detector, summarize_traffic
from urlsift.service.core.errors import UserError
from urlsift.service.core.records import REQUEST_SCHEMA
from urlsift.service.core.settings import Settings
from urlsift.service.jobs.nightly.cluster import dask_cluster
from urlsift.service.jobs.nightly.gate import Fits, compare
from urlsift.service.jobs.nightly.holdout import RecentTraffic, TrainingLabels, without
from urlsift.service.jobs.nightly.schedule import MIN_REQUESTS
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.labels import LABEL_SCHEMA, LabelStore
from urlsift.service.storage.redis.models import (
    STARTER,
    Check,
    History,
    ModelCard,
    ModelRegistry,
    TrainingData,
)
from urlsift.service.storage.redis.progress import catch_up_blocking
from urlsift.service.storage.redis.trainings import Result, Run, TrainingLog
from urlsift.service.storage.redis.verdicts import VerdictStore

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ending:
    outcome: Result
    version: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Inputs:
    requests: dict[date, int]  # by day, oldest first
    labelled: TrainingLabels
    preset: Preset

    def counts(self) -> TrainingData:
        return TrainingData.of(
            self.requests,
            known_attacks=len(self.labelled.alerts),
            attack_verdicts=len(self.labelled.attacks),
            benign_verdicts=len(self.labelled.benign),
        )

    def digest(self) -> str:
        """Return a name that changes whenever training again could give another model."""
        tables = (self.labelled.alerts, self.labelled.attacks, self.labelled.benign)
        parts = (self.requests, self.preset, self.labelled.examples, package_version("urlsift"))
        text = repr((*parts, *(table.to_pydict() for table in tables)))
        return hashlib.sha256(text.encode()).hexdigest()[:16]


class TrainingJob:
    def __init__(self, settings: Settings, client: redis.Redis, run: Run) -> None:
        self._settings = settings
        self._client = client
        self._run = run
        self._keys = Keys(settings.key_prefix)
        self._registry = ModelRegistry(client, self._keys)
        self._started = time.monotonic()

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
        attacks, benign = (
            verdicts.filter(pc.field("verdict") == verdict).select(LABEL_SCHEMA.names)
            for verdict in ("attack", "benign")
        )
        alerts = without(LabelStore(self._client, self._keys).table(), attacks, benign)
        labelled = TrainingLabels(
            alerts, attacks, benign, load_examples(self._settings.examples_dir)
        )
        return Inputs({day: archive.count(day) for day in days}, labelled, self._settings.preset)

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
        traffic = RecentTraffic()
        newest_first = archive.read(reversed(inputs.requests), REQUEST_SCHEMA.names)
        scheduler = self._settings.dask_scheduler
        with dask_cluster(scheduler) if scheduler else nullcontext():
            summary = summarize_traffic(traffic.withhold(newest_first), preset=inputs.preset)

        labelled, most = inputs.labelled, inputs.labelled.part(held_out=False)
        final = fit_detector(summary, labelled.labels, examples=labelled.examples)
        trial = fit_detector(summary, most.labels, examples=most.examples)
        # The gate judges the very bytes that the scorers will load.
        file, trial_file = final.to_bytes(), trial.to_bytes()
        candidate = Fits(Detector.from_bytes(file), Detector.from_bytes(trial_file))

        history = self._registry.history()
        baseline, active, warnings = self._baseline(history, most)
        checks = compare(active, candidate, labelled, traffic)
        if inputs.preset != _preset_of(history, baseline):
            checks = [_as_warning(check) for check in checks]  # the change was asked for
        card = ModelCard(
            run=self._run.id,
            trigger=self._run.trigger,
            created_at=datetime.now(UTC),
            seconds=round(time.monotonic() - self._started, 1),
            preset=inputs.preset,
            data=inputs.counts(),
            inputs_digest=inputs.digest(),
            compared_with=baseline,
            checks=checks,
            warnings=warnings + [check.summary for check in checks if check.result == "warn"],
            refusal=" ".join(check.summary for check in checks if check.result == "refuse") or None,
            detector=final.card,
        )
        return self._registry.publish(card, file, trial_file)

    def _baseline(self, history: History, most: TrainingLabels) -> tuple[str, Fits, list[str]]:
        """Return the version to compare with, its fits, and a warning if it is not the active."""
        warnings = []
        if history.active != STARTER:
            try:
                files = (
                    self._registry.file(history.active),
                    self._registry.trial_file(history.active),
                )
                return history.active, Fits(*map(Detector.from_bytes, files)), []
            except (ModelError, UserError) as error:  # then a replacement is all the more needed
                warnings.append(f"{history.active} could not be loaded for comparison: {error}.")
        return STARTER, Fits(Detector.starter(), Detector.starter(most.examples)), warnings


def _preset_of(history: History, version: str) -> str:
    card = history.card(version)
    return card.preset if card else "default"


def _as_warning(check: Check) -> Check:
    return check.model_copy(update={"result": "warn"}) if check.result == "refuse" else check
