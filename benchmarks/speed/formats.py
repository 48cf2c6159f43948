"""Reading the same requests as `combined`, as JSON, in an unknown layout and from Docker."""

import itertools
import json
import re

from benchmarks.inputs import varied_log, write_lines
from benchmarks.measuring import cpu_seconds, report
from urlsift.service.logs import ReadOptions, Tally, read_requests

LINES = 500_000
_COMBINED = re.compile(
    r'(?P<remote_addr>\S+) \S+ \S+ \[(?P<time_local>[^]]+)\] "(?P<request>[^"]*)" (?P<status>\d+) '
    r'(?P<body_bytes_sent>\S+) "(?P<http_referer>[^"]*)" "(?P<http_user_agent>[^"]*)"'
)
_UNKNOWN = (
    '[{time_local}] {status} {remote_addr} "{request}" {body_bytes_sent} 0.004 '
    '"{http_user_agent}" "{http_referer}"'
)
FORMATS = {
    "combined": lambda line: line[0],
    "JSON": lambda line: json.dumps(line.groupdict()),
    "an unknown layout": _UNKNOWN.format_map,
    "combined in Docker's JSON": lambda line: json.dumps(
        {"log": f"{line[0]}\n", "stream": "stdout", "time": "2030-01-31T12:00:00.000000000Z"},
        separators=(",", ":"),
    ),
}


def measure(data, peer_folder, scratch):
    texts = (line.decode(errors="replace") for line in varied_log(data))
    lines = list(itertools.islice(filter(None, map(_COMBINED.fullmatch, texts)), LINES))
    rates = {}
    for name, write in FORMATS.items():
        log = write_lines(scratch / "access.log", (write(line).encode() for line in lines))
        rates[name] = LINES / cpu_seconds(lambda log=log: _count_requests(log), repeats=3)
        share = rates[name] / rates["combined"]
        report(f"reading {name}", f"{rates[name]:,.0f} lines/s, {share:.2f} of combined", "0.5")


def _count_requests(log):
    return sum(map(len, read_requests([log], ReadOptions(), Tally())))
