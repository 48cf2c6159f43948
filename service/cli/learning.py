"""The options and the progress display that `train` and `scan` share."""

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
    from urlsift.service.core.records import request_batch

    if not paths:
        return request_batch({"url": []})
    from urlsift.service.jobs.learning import load_known_attacks

    with reading("Reading attacks", paths) as tally:
        known_attacks, dropped = load_known_attacks(paths, tally)
    if dropped:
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
    from urlsift.featurizer.kernels.memory import prefer_small_pool
    from urlsift.service.jobs.learning import Learner

    prefer_small_pool()
    learner = Learner(known_attacks, preset.value, examples_folder)
    with reading("Reading", files) as tally:
        traffic = learner.summarize(read(tally))
    with working("Training"):
        return learner.fit(traffic), tally
