"""The arguments and options of every command that reads logs."""

from pathlib import Path
from typing import Annotated

import typer


def _with_folders_opened(paths: list[Path]) -> list[Path]:
    """Put the Parquet files of a folder in its place."""
    if not any(path.is_dir() for path in paths):
        return paths
    from urlsift.service.storage.parquet_folders import parquet_files

    return [file for path in paths for file in (path.is_dir() and parquet_files(path)) or [path]]


Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="Access logs, lists of URLs or tables, plain or gzipped, or Parquet files or a folder"
        " of them. Use - for standard input.",
        callback=_with_folders_opened,
        show_default=False,
    ),
]
AttackFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--attacks",
        metavar="FILE",
        help="Known attacks: a list of URLs, an access log, or a ModSecurity or Coraza audit log."
        " May be repeated.",
    ),
]
ModelFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A file from `train`. By default, the starter model."),
]
LogFormat = Annotated[
    str | None,
    typer.Option(
        "--log-format",
        metavar="FORMAT",
        help="A name such as combined, json, csv or urls, or the text of an nginx log_format."
        " By default it is worked out.",
    ),
]
TrustedProxies = Annotated[
    list[str] | None,
    typer.Option(
        "--trusted-proxy",
        metavar="NETWORK",
        help="Take the client from a logged X-Forwarded-For when the request came from this"
        " address or network. May be repeated.",
    ),
]
Site = Annotated[
    str | None,
    typer.Option("--site", metavar="HOST", help="The host of the requests that name none."),
]
ExploitsFile = Annotated[
    Path | None,
    typer.Option(
        "--exploits", metavar="FILE", envvar="URLSIFT_EXPLOITS_FILE", help="Exploits of your own."
    ),
]
