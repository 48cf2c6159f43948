"""`urlsift scan` as a function."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from urlsift.service.core.errors import UserError

if TYPE_CHECKING:
    import pyarrow as pa

    from urlsift.models import Detector
    from urlsift.service.findings.finding import Finding

File: TypeAlias = str | PathLike[str]
Paths: TypeAlias = File | Iterable[File]


def scan(
    source: Paths | Any,
    *,
    model: "Detector | File | None" = None,
    attacks: Paths = (),
    exploits: File | None = None,
    ignore: File | None = None,
    top: int = 1000,
    harmless: bool = False,
    timezone: str = "UTC",
    log_format: str | None = None,
    trusted_proxies: Sequence[str] = (),
) -> "list[Finding]":
    """Return the findings of logs, or of a pandas, polars or Arrow frame, the most urgent first.

    Without a `model`, it learns one from `source` and from the known attacks in the files
    `attacks`. With `harmless`, the best-scoring other requests fill the list up to `top`.
    Input that cannot be read raises `UserError` or `OSError`, and a skipped line warns.
    """
    from urlsift.models import Detector
    from urlsift.models.exploits import Catalogue
    from urlsift.service.core.records import request_batch
    from urlsift.service.core.times import time_zone
    from urlsift.service.findings.review.query import Query
    from urlsift.service.findings.rules import Rules, read_rules
    from urlsift.service.jobs.learning import Learner, load_known_attacks
    from urlsift.service.jobs.scanning import Scan, open_traffic
    from urlsift.service.logs import ReadOptions, Tally, table_requests

    query, zone = Query(limit=top, suspicious=None if harmless else True), time_zone(timezone)
    options, paths = ReadOptions(log_format, trusted_proxies, keep_apart=True), _paths(source)
    known = request_batch({"url": []})
    if attack_files := _paths(attacks):
        known, _ = load_known_attacks(attack_files, Tally())
    catalogue = Catalogue.load(exploits) if exploits else None
    wanted = Scan(
        top, zone, None, known, catalogue, read_rules(Path(ignore)) if ignore else Rules()
    )

    with open_traffic(paths, options) as traffic:
        if paths:
            read_first, read = traffic.read_and_keep, traffic.read
        else:
            read_first = read = partial(table_requests, _table(source), options)
        if model is None:
            learner = Learner(known, "default", None)
            detector, name = learner.fit(learner.summarize(read_first(Tally()))), None
        elif isinstance(model, Detector):
            detector, name = model, "given"
        else:
            detector, name = Detector.load(Path(model)), Path(model).name
        review, _ = wanted.run(detector, read(tally := Tally()), name)
    for problem in tally.problems():
        warnings.warn(problem, stacklevel=2)
    return review.select(query).items


def _paths(source: object) -> list[Path]:
    """Return the files that `source` names, which are none if it is a frame."""
    if isinstance(source, str | PathLike):
        return [Path(source)]
    return [Path(one) for one in source] if isinstance(source, Sequence | Iterator) else []


def _table(frame: Any) -> "pa.Table":
    import pyarrow as pa

    if isinstance(frame, Sequence | Iterator):
        raise UserError("no log was named: give paths, or a frame with a `url` column")
    try:
        return pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise UserError(
            f"give the paths of logs, or a frame with a `url` column: {error}"
        ) from None
