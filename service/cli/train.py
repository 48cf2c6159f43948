"""`urlsift train`: a model file from traffic and known attacks."""

import os
from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from urlsift.service.cli.inputs import AttackFiles, Files, LogFormat, TrustedProxies
from urlsift.service.cli.progress import note, reading, working
from urlsift.service.errors import UserError
from urlsift.service.output.text import counted

if TYPE_CHECKING:
    import pyarrow as pa

    from urlsift.models import Detector
    from urlsift.service.logs import Tally

commands = typer.Typer()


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


@commands.command()
def train(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to write the model file.")],
    attacks: AttackFiles = None,
    preset: PresetOption = Preset.DEFAULT,
    examples: ExamplesOption = None,
    log_format: LogFormat = None,
    trusted_proxies: TrustedProxies = None,
) -> None:
    """Learn a site from its traffic, and write a model file for `score`."""
    from urlsift.service.logs import ReadOptions, read_requests, total_bytes

    total_bytes(files)
    _check_destination(out, [*files, *(attacks or ())])
    alerts, options = read_alerts(attacks, files), ReadOptions(log_format, trusted_proxies)
    detector, tally = learn(
        files, lambda tally: read_requests(files, options, tally), alerts, preset, examples
    )
    detector.save(out)
    known = counted(len(alerts), "known attack")
    note(f"Wrote {out}, trained on {counted(tally.requests, 'request')} and {known}.")


def read_alerts(paths: list[Path] | None, traffic: list[Path]) -> "pa.RecordBatch":
    """Return the known attacks in these files, masked."""
    import pyarrow as pa

    from urlsift.models import Detector
    from urlsift.service.labelling import usable_labels
    from urlsift.service.logs import ReadOptions, read_attacks
    from urlsift.service.records import request_batch

    if not paths:
        return request_batch({"url": []})
    if Path("-") in paths and Path("-") in traffic:
        raise UserError("standard input can hold the traffic or the attacks, but not both")
    with reading("Reading attacks", paths) as tally:
        reported = pa.concat_batches(read_attacks(paths, ReadOptions(), tally).to_batches())
        alerts = usable_labels(Detector.starter(), reported)
    if dropped := len(reported) - len(alerts):
        note(f"Left out {counted(dropped, 'known attack')} whose payload is inside a secret.")
    return alerts


def learn(
    files: list[Path],
    read: Callable[["Tally"], Iterable["pa.RecordBatch"]],
    alerts: "pa.RecordBatch",
    preset: Preset,
    examples_folder: Path | None,
) -> tuple["Detector", "Tally"]:
    """Train on what `read` yields from `files`, showing the progress."""
    if preset is Preset.PAPER and not alerts:
        raise UserError("--preset paper learns from known attacks: name them with --attacks")

    import joblib

    from urlsift.models.examples import load_examples
    from urlsift.models.training import Labels, fit_detector, summarize_traffic
    from urlsift.service.pipeline import thread_count

    examples = load_examples(examples_folder) if examples_folder else None
    with joblib.parallel_config(backend="threading", n_jobs=thread_count()):
        with reading("Reading", files) as tally:
            traffic = summarize_traffic(read(tally), preset=preset.value)
        with working("Training"):
            return fit_detector(traffic, Labels(alerts=alerts), examples=examples), tally


def _check_destination(out: Path, inputs: list[Path]) -> None:
    """Fail now rather than after the training, and never write over an input."""
    if out.is_dir():
        raise UserError(f"--out {out} is a folder: name a file, such as {out / 'model.npz'}")
    if not os.access(out.parent, os.W_OK):
        raise UserError(f"cannot write the model {out}: its folder is missing or read-only")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise UserError(f"--out {out} is one of the inputs")
