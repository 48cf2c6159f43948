"""Access logs, audit logs, URL lists and tables, read into request batches.

    bytes -> whole lines -> the span of each field -> Arrow columns
             text/          matchers/                 fields/

`inference/` works out the matcher for a log that no list holds, and `formats/` applies the steps
to each kind of input. `reader.py` reads files with them, and `bodies.py` what is posted.
"""

from urlsift.service.logs.labelled import read_labelled
from urlsift.service.logs.reader import (
    ReadOptions,
    check_files,
    read_attacks,
    read_requests,
    table_requests,
)
from urlsift.service.logs.tally import Tally
from urlsift.service.logs.text.blocks import total_bytes

__all__ = [
    "ReadOptions",
    "Tally",
    "check_files",
    "read_attacks",
    "read_labelled",
    "read_requests",
    "table_requests",
    "total_bytes",
]
