"""The arguments and options of every command that reads logs."""

from pathlib import Path
from typing import Annotated

import typer

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="Access logs or lists of URLs, plain or gzipped. Use - for standard input.",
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
        help="urls, combined, vhost, json, alb, haproxy, w3c, csv or audit, or the text of an"
        " nginx log_format. By default it is recognised.",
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
