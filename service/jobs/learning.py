"""Learning a model from files, with no server: the work that `train` and `scan` share."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import joblib
import pyarrow as pa

from urlsift.models import Detector
from urlsift.models.examples import load_examples
from urlsift.models.training import Labels, Preset, TrafficSummary, fit_detector, summarize_traffic
from urlsift.service.core.errors import UserError
from urlsift.service.core.pipeline import thread_count
from urlsift.service.jobs.labelling import usable_labels
from urlsift.service.logs import ReadOptions, Tally, read_attacks


def load_known_attacks(paths: Sequence[Path], tally: Tally) -> tuple[pa.RecordBatch, int]:
    """Return the known attacks in these files, masked, and how many went with their secret."""
    reported = pa.concat_batches(read_attacks(paths, ReadOptions(), tally).to_batches())
    usable = usable_labels(Detector.starter(), reported)
    return usable, len(reported) - len(usable)


class Learner:
    """Checks its inputs at once, and then learns in two steps, each of which may be long."""

    def __init__(
        self, known_attacks: pa.RecordBatch, preset: Preset, examples_folder: Path | None
    ) -> None:
        if preset == "paper" and not known_attacks:
            raise UserError("--preset paper learns from known attacks: name them with --attacks")
        self._labels = Labels(alerts=known_attacks)
        self._preset = preset
        self._examples = load_examples(examples_folder) if examples_folder else None

    def summarize(self, requests: Iterable[pa.RecordBatch]) -> TrafficSummary:
        with _threads():
            return summarize_traffic(requests, preset=self._preset)

    def fit(self, traffic: TrafficSummary) -> Detector:
        with _threads():
            return fit_detector(traffic, self._labels, examples=self._examples)


def _threads() -> joblib.parallel_config:
    return joblib.parallel_config(backend="threading", n_jobs=thread_count())
