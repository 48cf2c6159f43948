"""`urlsift score`: one row of scores for each request."""

import itertools
import sys
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from urlsift.service.cli.inputs import (
    ExploitsFile,
    Files,
    LogFormat,
    ModelFile,
    Site,
    TrustedProxies,
)
from urlsift.service.cli.progress import explaining_compilation, reading, write_result

if TYPE_CHECKING:
    import pyarrow as pa

commands = typer.Typer()

_SCORES = ["url", "score", "novelty", "malicious", "kind", "evidence"]
_FROM_THE_LOG = ["method", "host", "client", "time", "status", "bytes"]


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"


@commands.command()
@explaining_compilation()
def score(
    files: Files,
    model: ModelFile = None,
    output_format: Annotated[Format, typer.Option("--format", help="How to print.")] = Format.TABLE,
    flagged: Annotated[
        bool, typer.Option("--flagged", help="Print only the requests that look malicious.")
    ] = False,
    log_format: LogFormat = None,
    trusted_proxies: TrustedProxies = None,
    site: Site = None,
    exploits: ExploitsFile = None,
) -> None:
    """Score every request, in input order. Secrets in the output are masked."""
    from urlsift.models import Detector
    from urlsift.models.exploits import Catalogue
    from urlsift.service.core.pipeline import map_in_order
    from urlsift.service.findings.scoring import score_requests
    from urlsift.service.logs import ReadOptions, read_requests

    given = Detector.load(model) if model else None
    header, encode = _encoder(output_format)
    # On a terminal the rows show the progress, and a bar would write over them.
    with reading("Scoring", files, bar=not sys.stdout.isatty()) as tally:
        batches = read_requests(files, ReadOptions(log_format, trusted_proxies, site), tally)
        first = next(batches)  # bad input is reported before the starter model is trained
        catalogue = Catalogue.load(exploits)
        detector = replace(given or Detector.starter(), exploits=catalogue)

        def rows(requests: "pa.RecordBatch") -> memoryview:
            scored = score_requests(detector, requests, None)
            return encode(scored.filter(scored["malicious"]) if flagged else scored)

        for lines in map_in_order(rows, itertools.chain([first], batches)):
            write_result(header + lines if header else lines)
            header = b""


def _encoder(output_format: Format) -> tuple[bytes, Callable[["pa.RecordBatch"], memoryview]]:
    """Return the format's header line, and the function that gives the lines of a batch."""
    from urlsift.service.findings.scoring import SCORED_SCHEMA
    from urlsift.service.reports.exports.requests import csv_header, encode_csv, encode_jsonl
    from urlsift.service.reports.terminal.score_table import SCORES_HEADER, encode_scores

    columns = _SCORES + _FROM_THE_LOG
    if output_format is Format.JSONL:
        optional = [*_FROM_THE_LOG, "exploit"]
        return b"", lambda scored: encode_jsonl(
            scored.select(_SCORES + optional), optional=optional
        )
    if output_format is Format.CSV:
        schema = SCORED_SCHEMA.empty_table().select(columns).schema
        return csv_header(schema), lambda scored: encode_csv(scored.select(columns))
    return SCORES_HEADER, encode_scores
