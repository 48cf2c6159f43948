"""Appending to the archive's days, and reading them while the worker appends and merges."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import islice
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa

from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import Settings
from urlsift.service.storage.archive.parquet import (
    Condition,
    RowGroup,
    coalesce,
    encode,
    row_groups,
)
from urlsift.service.storage.archive.parts import Part, day_of, folder_of, without_leftovers
from urlsift.service.storage.archive.storage import Storage, open_storage

T = TypeVar("T")


class Archive:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage

    @classmethod
    def open(cls, settings: Settings) -> Self:
        return cls(open_storage(settings.archive_url or str(settings.data_dir / "archive")))

    def days(self, *, newest: int | None = None, until: date = date.max) -> list[date]:
        """Return the days that hold requests, oldest first: all, or only the `newest` so many."""
        folders = filter(None, map(day_of, self.storage.sizes()))
        latest_first = sorted((day for day in folders if day <= until), reverse=True)
        return sorted(islice(filter(self._list, latest_first), newest))

    def files(self, day: date) -> list[Part]:
        """Return all of a day's files, leftovers too."""
        # A listing that runs beside a merge can miss both the merged file and its sources. If
        # nothing has gone since the listing before it, no merge got in the way.
        before = self._list(day)
        while not before <= (files := self._list(day)):
            before = files
        return list(files)

    def parts(self, day: date) -> list[Part]:
        """Return the files that together hold each of a day's requests once, oldest first."""
        return without_leftovers(self.files(day))

    def write(self, part: Part, tables: Iterable[pa.Table]) -> None:
        self.storage.write(part.path, encode(tables))

    def count(self, day: date) -> int:
        return sum(self.visit(day, lambda _, group: len(group)))

    def read(
        self,
        days: Iterable[date],
        columns: Sequence[str] | None = None,
        where: Sequence[Condition] = (),
    ) -> Iterator[pa.RecordBatch]:
        """Yield the days' scored requests in order of arrival, a row group's worth at a time."""

        def read(_: int, group: RowGroup) -> pa.Table:
            return group.read(columns, np.flatnonzero(group.passing(where)) if where else None)

        for table in coalesce(table for day in days for table in self.visit(day, read)):
            yield from table.to_batches()

    def read_range(
        self, day: date, start: int, stop: int, columns: Sequence[str]
    ) -> Iterator[pa.Table]:
        """Yield a day's requests by their places in its order of arrival."""
        return self.visit(
            day, lambda first, group: group.read(columns)[: stop - first], start, stop
        )

    def read_part(self, part: Part) -> Iterator[pa.Table]:
        with self._open(part) as groups:
            yield from map(RowGroup.read, groups)

    def visit(
        self,
        day: date,
        read: Callable[[int, RowGroup], T],
        start: int = 0,
        stop: int = sys.maxsize,
    ) -> Iterator[T]:
        """Yield what `read` makes of each row group, given the place of its first row in the day.

        A place is in order of arrival, which a merge keeps. So each row from `start` on is seen
        once, until a group reaches `stop`, whatever is merged meanwhile.
        """
        while start < stop:
            end = 0
            try:
                for part in self.parts(day):
                    with self._open(part) as groups:
                        for group in groups:
                            first, end = end, end + len(group)
                            if start < end:
                                group.skip(start - first)
                                yield read(start, group)
                                start = end
                            if start >= stop:
                                return
            except FileNotFoundError:  # merged since the listing
                continue
            return

    def _list(self, day: date) -> set[Part]:
        sizes = self.storage.sizes(folder_of(day))
        return {part for name, size in sizes.items() if (part := Part.parse(day, name, size))}

    @contextmanager
    def _open(self, part: Part) -> Iterator[Iterator[RowGroup]]:
        name = f"{self.storage.root}/{part.path}"
        try:
            with self.storage.open(part.path) as file:
                yield row_groups(file, name)
        except (OSError, pa.ArrowInvalid) as error:
            if part not in self._list(part.day):  # object storage reports this in several ways
                raise FileNotFoundError(name) from error
            reason = str(error).partition("\n")[0]
            raise UserError(f"cannot read {name}: {reason}") from error
