"""Access logs, audit logs, URL lists and tables, read into request batches.

    bytes -> whole records -> the span of each field -> Arrow columns
             blocks.py        templates.py              columns.py, with request_lines.py,
             reader.py        json_lines.py             values.py and times.py
                              cells.py

`catalog.py` describes the known logs as data. `access_logs.py`, `tables.py` and `audit_logs.py`
are the formats that apply it, and `recognition.py` picks one.
"""

from urlsift.service.logs.blocks import total_bytes
from urlsift.service.logs.labelled import read_labelled
from urlsift.service.logs.reader import ReadOptions, check_files, read_attacks, read_requests
from urlsift.service.logs.tally import Tally

__all__ = [
    "ReadOptions",
    "Tally",
    "check_files",
    "read_attacks",
    "read_labelled",
    "read_requests",
    "total_bytes",
]
