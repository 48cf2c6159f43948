"""Learning a model from files, as `train` and `scan` both do."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from urlsift.service.cli.progress import note, reading, working
from urlsift.service.core.errors import UserError
from urlsift.service.core.text import counted

if TYPE_CHECKING:
    import pyarrow as pa

    from urlsift.models import Detector
    from urlsift.service.logs import Tally


class Preset(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


PresetOption = Annotated[
    Preset, typer.Option(help="`paper` is the published recipe, and needs --attacks.")
]
ExamplesOption = Annotated[
    Path | None,
    typer.Option(
        "--examples",
        metavar="FOLDER",
        envvar="URLSIFT_EXAMPLES_DIR",
        help="Your own example files, to join the built-in ones.",
    ),
]


def check_inputs(traffic: list[Path], attacks: list[Path] | None) -> None:
    """Report what is wrong with the files before any long work."""
    from urlsift.service.logs import check_files

    check_files(traffic)
    if attacks:
        check_files(attacks)
        if Path("-") in attacks and Path("-") in traffic:
            raise UserError("standard input can hold the traffic or the attacks, but not both")


def read_known_attacks(paths: list[Path] | None) -> "pa.RecordBatch":
    """Return the known attacks in these files, masked."""
    import pyarrow as pa

    from urlsift.models import Detector
    from urlsift.service.core.records import request_batch
    from urlsift.service.jobs.labelling import usable_labels
    from urlsift.service.logs import ReadOptions, read_attacks

    if not paths:
        return request_batch({"url": []})
    with reading("Reading attacks", paths) as tally:
        reported = pa.concat_batches(read_attacks(paths, ReadOptions(), tally).to_batches())
        known_attacks = usable_labels(Detector.starter(), reported)
    if dropped := len(reported) - len(known_attacks):
        note(f"Left out {counted(dropped, 'known attack')} whose payload is inside a secret.")
    return known_attacks


def learn(
    files: list[Path],
    read: Callable[["Tally"], Iterable["pa.RecordBatch"]],
    known_attacks: "pa.RecordBatch",
    preset: Preset,
    examples_folder: Path | None,
) -> tuple["Detector", "Tally"]:
    """Train on what `read` yields from `files`, showing the progress."""
    if preset is Preset.PAPER and not known_attacks:
        raise UserError("--preset paper learns from known attacks: name them with --attacks")

    import joblib

    from urlsift.models.examples import load_examples
    from urlsift.models.training import Labels, fit_detector, summarize_traffic
    from urlsift.service.core.pipeline import thread_count

    examples = load_examples(examples_folder) if examples_folder else None
    with joblib.parallel_config(backend="threading", n_jobs=thread_count()):
        with reading("Reading", files) as tally:
            traffic = summarize_traffic(read(tally), preset=preset.value)
        with working("Training"):
            return fit_detector(traffic, Labels(alerts=known_attacks), examples=examples), tally
