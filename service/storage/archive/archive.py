"""Appending to the archive's days, and reading them while the worker appends and merges."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import islice
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import Settings
from urlsift.service.storage.archive.parquet import (
    Condition,
    coalesce,
    encode,
    open_parquet,
    read_groups,
)
from urlsift.service.storage.archive.parts import Part, day_of, folder_of, without_leftovers
from urlsift.service.storage.archive.storage import Storage, open_storage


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
        while True:
            try:
                return sum(map(self._count_part, self.parts(day)))
            except FileNotFoundError:  # merged since the listing
                continue

    def read(
        self,
        days: Iterable[date],
        columns: Sequence[str] | None = None,
        where: Sequence[Condition] = (),
    ) -> Iterator[pa.RecordBatch]:
        """Yield the days' scored requests in order of arrival, a row group's worth at a time."""
        groups = (group for day in days for group in self._read_day(day, columns, where))
        for table in coalesce(groups):
            yield from table.to_batches()

    def read_range(
        self, day: date, start: int, stop: int, columns: Sequence[str]
    ) -> Iterator[pa.Table]:
        """Yield a day's requests by their places in its order of arrival, which a merge keeps."""
        while start < stop:
            position = 0
            try:
                for part in self.parts(day):
                    with self._open(part) as parquet:
                        for group in range(parquet.num_row_groups):
                            end = position + parquet.metadata.row_group(group).num_rows
                            if start < end:
                                [requests] = read_groups(parquet, columns, (), [group])
                                yield requests[start - position : stop - position]
                                start = end
                            if start >= stop:
                                return
                            position = end
            except FileNotFoundError:  # merged since the listing
                continue
            return

    def read_part(
        self, part: Part, columns: Sequence[str] | None = None, where: Sequence[Condition] = ()
    ) -> Iterator[pa.Table]:
        with self._open(part) as parquet:
            yield from read_groups(parquet, columns, where)

    def _read_day(
        self, day: date, columns: Sequence[str] | None, where: Sequence[Condition]
    ) -> Iterator[pa.Table]:
        delivered = 0
        while True:
            position = 0
            try:
                for part in self.parts(day):
                    for group in self.read_part(part, columns, where):
                        if position + len(group) > delivered:
                            yield group.slice(delivered - position)
                            delivered = position + len(group)
                        position += len(group)
            except FileNotFoundError:
                # Merged since the listing. A merge keeps the order, so the place can be found.
                continue
            return

    def _count_part(self, part: Part) -> int:
        with self._open(part) as parquet:
            return int(parquet.metadata.num_rows)

    def _list(self, day: date) -> set[Part]:
        sizes = self.storage.sizes(folder_of(day))
        return {part for name, size in sizes.items() if (part := Part.parse(day, name, size))}

    @contextmanager
    def _open(self, part: Part) -> Iterator[pq.ParquetFile]:
        name = f"{self.storage.root}/{part.path}"
        try:
            with self.storage.open(part.path) as file:
                yield open_parquet(file, name)
        except (OSError, pa.ArrowInvalid) as error:
            if part not in self._list(part.day):  # object storage reports this in several ways
                raise FileNotFoundError(name) from error
            reason = str(error).partition("\n")[0]
            raise UserError(f"cannot read {name}: {reason}") from error
