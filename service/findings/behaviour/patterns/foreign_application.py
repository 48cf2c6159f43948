"""A foreign application: a request for software that the site does not run, or from a scanner."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import text_ids
from urlsift.service.core.text import counted
from urlsift.service.findings.behaviour.counters import Counters
from urlsift.service.findings.behaviour.pattern import Match, Pattern, Site, time_taken
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.outcomes import Outcome
from urlsift.service.findings.site.baseline import Baseline, Habit
from urlsift.service.findings.site.software import NAMES, NO_APPLICATION, applications
from urlsift.service.findings.site.traffic import Traffic

_SCANNERS = (
    r"(?i)\b(?P<name>sqlmap|nikto|nuclei|wpscan|joomscan|droopescan|nmap|masscan|zgrab|l9scan"
    r"|l9explore|gobuster|dirbuster|dirsearch|feroxbuster|fuzz faster u fool|wfuzz|acunetix|nessus"
    r"|openvas|netsparker|arachni|w3af|skipfish|whatweb|havij|commix|zmeu|morfeus|jorgee)\b"
)
_SCANNER = len(NAMES)  # the answer of a scanner's counter. The others have their application's.


def _count(counters: Counters, traffic: Traffic, _baseline: Baseline) -> None:
    answers = np.full(len(traffic.statuses), NO_APPLICATION)
    # A crawler comes back for years to what a site once ran.
    missing = np.isin(traffic.statuses, (404, 410)) & ~traffic.requests["declared"]
    missing &= ~traffic.is_asset & ~traffic.is_suspicious
    if missing.any():
        answers[missing] = applications(traffic.paths.at(missing))
    answers[traffic.agents.match(_SCANNERS)] = _SCANNER
    rows = np.flatnonzero(answers != NO_APPLICATION)
    counters.add(
        traffic,
        rows,
        answers[rows].astype(np.uint64),
        answers=answers[rows],
        marked=traffic.is_served[rows],
    )


def _find(counters: Counters, site: Site) -> Iterator[Match]:
    records = counters.records()
    if len(records) == 0:
        return
    requests = counters.first_examples(records)
    untold = 2 * site.already_told(requests) < records["count"]
    scanners = records["answer"] == _SCANNER
    for row in np.flatnonzero(scanners & untold):
        own = records[row : row + 1]
        reason = (
            f"{counted(int(own['count'][0]), 'request')}{time_taken(own)} with the user agent of "
            f"the scanner {_scanner_name(requests['user_agent'][row : row + 1])}, "
            f"{own['marked'][0]:,} of them served."
        )
        outcome = Outcome.UNKNOWN if own["marked"][0] > 1 else Outcome.REFUSED
        yield Match(own, (requests["host"][row], requests["client"][row]), outcome, reason)

    runs = site.baseline.has(Habit.RUNS, text_ids(requests["host"]), records["answer"])
    rows = np.flatnonzero(~scanners & untold & ~runs)
    sought = Groups(records["place"][rows])
    for number in range(len(sought)):
        some = rows[sought.rows_of(number)]
        own, name = records[some], NAMES[records["answer"][some[0]]]
        reason = (
            f"{counted(len(own), 'client')} sent {counted(int(own['count'].sum()), 'request')} "
            f"for {name}, of which this site has served nothing."
        )
        yield Match(own, (requests["host"][some[0]], name), Outcome.REFUSED, reason)


def _scanner_name(agents: pa.Array) -> str:
    name = pc.extract_regex(agents, _SCANNERS)[0].as_py()
    return name["name"].decode().lower() if name else "that it names"


FOREIGN_APPLICATION = Pattern("foreign-application", _count, _find, 1, range(1, 4))
