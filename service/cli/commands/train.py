"""`urlsift train`: a model file from traffic and known attacks."""

import os
from pathlib import Path
from typing import Annotated

import typer

from urlsift.service.cli.inputs import AttackFiles, Files, LogFormat, Site, TrustedProxies
from urlsift.service.cli.learning import (
    ExamplesOption,
    Preset,
    PresetOption,
    check_inputs,
    learn,
    read_known_attacks,
)
from urlsift.service.cli.progress import explaining_compilation, note
from urlsift.service.core.errors import UserError
from urlsift.service.core.text import counted

commands = typer.Typer()


@commands.command()
@explaining_compilation()
def train(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to write the model file.")],
    attacks: AttackFiles = None,
    preset: PresetOption = Preset.DEFAULT,
    examples: ExamplesOption = None,
    log_format: LogFormat = None,
    trusted_proxies: TrustedProxies = None,
    site: Site = None,
) -> None:
    """Learn a site from its traffic, and write a model file for `score`."""
    from urlsift.service.findings.site.routines import routines_of
    from urlsift.service.logs import ReadOptions, read_requests
    from urlsift.service.reports.terminal.models import routine_lines

    check_inputs(files, attacks)
    _check_destination(out, [*files, *(attacks or ())])
    known_attacks, options = (
        read_known_attacks(attacks),
        ReadOptions(log_format, trusted_proxies, site),
    )
    detector, tally = learn(
        files, lambda tally: read_requests(files, options, tally), known_attacks, preset, examples
    )
    detector.save(out)
    known = counted(len(known_attacks), "known attack")
    note(f"Wrote {out}, trained on {counted(tally.requests, 'request')} and {known}.")
    for line in routine_lines(routines_of(detector.card)):
        note(line)


def _check_destination(out: Path, inputs: list[Path]) -> None:
    """Fail now rather than after the training, and never write over an input."""
    if out.is_dir():
        raise UserError(f"--out {out} is a folder: name a file, such as {out / 'model.npz'}")
    if not os.access(out.parent, os.W_OK):
        raise UserError(f"cannot write the model {out}: its folder is missing or read-only")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise UserError(f"--out {out} is one of the inputs")
