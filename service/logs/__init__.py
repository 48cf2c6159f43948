"""Access logs, URL lists and tables, read into request batches.

    bytes -> blocks of whole lines -> the span of each field -> Arrow columns
             blocks.py                templates.py              columns.py
                                      json_lines.py
                                      tables.py

`catalog.py` describes the formats as data, `formats.py` applies them, and `recognition.py`
picks one. ModSecurity's audit logs are not lines of fields, and have `audit.py`.
"""

from urlsift.service.logs.blocks import total_bytes
from urlsift.service.logs.reader import ReadOptions, read_attacks, read_requests
from urlsift.service.logs.tally import Tally

__all__ = ["ReadOptions", "Tally", "read_attacks", "read_requests", "total_bytes"]
