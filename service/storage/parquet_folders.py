"""The files to read when a folder is given in place of a log, such as the archive's."""

from itertools import groupby
from pathlib import Path

from urlsift.service.storage.archive.parts import Part, day_of, without_leftovers


def parquet_files(folder: Path) -> list[Path]:
    """Return the Parquet files at any depth, in order, but not those that a merge has replaced."""
    files = sorted(file for file in folder.rglob("*.parquet") if not file.name.startswith("."))
    kept = []
    for parent, group in groupby(files, key=lambda file: file.parent):
        day = day_of(parent.absolute().name)
        parts = {file: Part.parse(day, file.name, 0) if day else None for file in group}
        current = set(without_leftovers(filter(None, parts.values())))
        kept += [file for file, part in parts.items() if part is None or part in current]
    return kept
