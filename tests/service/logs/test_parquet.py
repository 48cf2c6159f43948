from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from urlsift.service.core.errors import UserError
from urlsift.service.core.records import request_batch
from urlsift.service.logs import ReadOptions, read_requests, table_requests
from urlsift.service.storage.parquet_folders import parquet_files

MOMENT = datetime(2026, 3, 4, 10, 20, 30, 123000, tzinfo=UTC)


def rows(batches):
    return [request for batch in batches for request in batch.to_pylist()]


def test_urlsifts_own_columns_come_back_unchanged(tmp_path, tally):
    batch = request_batch(
        {
            "url": [b"/a?b=\xff\\x22", b"https://shop.example/"],
            "method": ["GET", None],
            "host": ["shop.log", None],
            "client": ["2001:db8::7", None],
            "time": [MOMENT, None],
            "status": [200, None],
            "bytes": [0, None],
            "user_agent": [b"demo", None],
            "referer": [None, b"/b"],
        }
    )
    pq.write_table(pa.table(batch), tmp_path / "part")
    assert rows(read_requests([tmp_path / "part"], ReadOptions(), tally)) == batch.to_pylist()


def test_a_frames_columns_are_found_by_name_and_value_whatever_their_types(tally):
    frame = pd.DataFrame(
        {
            "seen": pd.Series([MOMENT] * 2).dt.tz_convert("Asia/Tokyo"),
            "Path": pd.Categorical(["/a", "/b"]),
            "request": [{"query": "c=1", "remoteIp": "192.0.2.1"}, None],
            "result": [404, None],
            "tags": [["x"], []],
        }
    )
    first, second = rows(table_requests(pa.table(frame), ReadOptions(), tally))
    found = [first[name] for name in ("url", "client", "time", "status")]
    assert (found, second["url"]) == ([b"/a?c=1", "192.0.2.1", MOMENT, 404], b"/b")


def test_polars_own_types_of_text_are_read(tally):
    frame = pl.DataFrame({"url": ["/a"], "method": pl.Series(["PUT"], dtype=pl.Categorical)})
    [request] = rows(table_requests(pa.table(frame), ReadOptions(), tally))
    assert (request["url"], request["method"]) == (b"/a", "PUT")


def test_a_table_without_urls_is_refused(tally):
    with pytest.raises(UserError, match="no url column among: name, age"):
        rows(table_requests(pa.table({"name": ["Ann"], "age": [7]}), ReadOptions(), tally))


def test_an_archives_folder_gives_each_request_once(tmp_path):
    day = tmp_path / "day=2026-03-04"
    day.mkdir()
    merged, leftover, later = (day / f"{n}.parquet" for n in ["1-0_5-0", "2-0_3-0", "6-0_7-0"])
    for file in (merged, leftover, later, tmp_path / "own.parquet", tmp_path / "notes.txt"):
        file.touch()
    assert parquet_files(tmp_path) == [merged, later, tmp_path / "own.parquet"]
