"""`urlsift evaluate`: how well a model does on labelled URLs."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from urlsift.service.cli.inputs import ModelFile
from urlsift.service.cli.progress import explaining_compilation, reading, working, write_result

if TYPE_CHECKING:
    from urlsift.service.reports.evaluation.measure import Evaluation

commands = typer.Typer()


class By(StrEnum):
    SCORE = "score"
    NOVELTY = "novelty"


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    HTML = "html"


@commands.command()
@explaining_compilation()
def evaluate(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="CSV, TSV or JSON lines with the columns url and label, and perhaps family.",
            show_default=False,
        ),
    ],
    model: ModelFile = None,
    by: Annotated[By, typer.Option(help="What to rank by.")] = By.SCORE,
    top: Annotated[
        list[int] | None,
        typer.Option(
            metavar="K",
            min=1,
            help="Give the precision in the top K. May be repeated. By default 10, 100 and 1000.",
        ),
    ] = None,
    output_format: Annotated[
        Format, typer.Option("--format", help="How to print. Only html has the curves.")
    ] = Format.TABLE,
) -> None:
    """Measure a model on labelled URLs: AUC, recall at low false-alarm rates, worst mistakes."""
    from urlsift.models import Detector
    from urlsift.service.logs import read_labelled
    from urlsift.service.reports.evaluation.measure import TOP_SIZES, evaluate_detector

    given = Detector.load(model) if model else None
    with reading("Reading", [file]) as tally:
        labelled = read_labelled(file, tally)
    with working("Scoring"):
        detector = given or Detector.starter()
        evaluation = evaluate_detector(detector, labelled, by=by.value, top_sizes=top or TOP_SIZES)
    _print(evaluation, output_format, file.name, model.name if model else "starter model")


def _print(evaluation: "Evaluation", output_format: Format, file: str, model: str) -> None:
    if output_format is Format.JSON:
        import json

        write_result(json.dumps(evaluation.figures, indent=2).encode() + b"\n")
    elif output_format is Format.HTML:
        from urlsift.service.reports.evaluation.report import render_evaluation

        write_result(render_evaluation(evaluation, file=file, model=model).encode())
    else:
        from rich.console import Console, Group

        from urlsift.service.reports.evaluation.terminal import terminal_parts

        Console().print(Group(*terminal_parts(evaluation.figures)))
