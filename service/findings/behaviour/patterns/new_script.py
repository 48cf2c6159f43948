"""A new script: an executable path that the site never served answers a few clients, repeatedly.

That is how a web shell is used. A release's new script is reached from the site's pages, or by
many, and an administrator who opens a back office meets many new scripts at once.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.hashing import Mask, combine, text_ids
from urlsift.service.core.text import counted, size_text
from urlsift.service.findings.behaviour.counters import Counters, Records, mostly
from urlsift.service.findings.behaviour.pattern import Match, Pattern, Site, time_taken
from urlsift.service.findings.columns.distinct import Distinct, matches
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.days import day_numbers
from urlsift.service.findings.outcomes import Outcome
from urlsift.service.findings.site.baseline import NEVER, Baseline, path_keys
from urlsift.service.findings.site.catch_all import are_catch_all
from urlsift.service.findings.site.paths import DISGUISED_SCRIPT, SCRIPT, are_logins, decoded_paths
from urlsift.service.findings.site.seen import DAY_MILLISECONDS
from urlsift.service.findings.site.traffic import Traffic

FEW_CLIENTS = 3
_CLIENTS_OF_ONE_INTRUDER = 10
USES = 3  # by one client
_NEW_DAYS_IF_MISPLACED = 7
_SCRIPTS_OF_A_BACK_OFFICE = 4
_SCHEDULE_MILLISECONDS = 600_000  # for less than this, a person keeps a rhythm by chance
_WARM_UP_MILLISECONDS = 3_600_000  # in a log's first hour, every script is new

# Where a site keeps what users send and what it serves as it is, and hidden names.
_MISPLACED = (
    r"/(?:uploads?|images?|img|media|static|assets|css|fonts|tmp|temp|cache|attachments|avatars?"
    r"|userfiles|aspnet_client)/|/\.[^/.]"
)
_BACK_OFFICE = r"(?:admin\w*|backend|manage\w*|dashboard)/"


def _count(counters: Counters, traffic: Traffic, baseline: Baseline) -> None:
    scripts = traffic.paths.match(f"{SCRIPT}|{DISGUISED_SCRIPT}")
    if not scripts.any():
        return
    scripts &= traffic.is_post | traffic.paths.match(SCRIPT)
    answered = traffic.is_served & (traffic.requests["bytes"] > 0)
    rows = np.flatnonzero(scripts & (answered | (traffic.statuses == 401)))
    keys, times = traffic.path_keys[rows], traffic.requests["time"][rows]
    first = np.minimum(baseline.first_served(keys), times)
    is_new = (times - first < _NEW_DAYS_IF_MISPLACED * DAY_MILLISECONDS) & (times > 0)
    rows, first = rows[is_new], first[is_new]
    today = day_numbers(pa.array(first), traffic.zone) == traffic.days[rows]
    rows = rows[today | traffic.paths.match(_MISPLACED)[rows]]
    # A shell with a user interface refers only to itself.
    referers = decoded_paths(traffic.scored["referer"].take(rows))
    linked = traffic.requests["referred"][rows]
    linked &= text_ids(referers) != text_ids(traffic.paths.at(rows))
    commands = combine(text_ids(traffic.scored["url"].take(rows)), traffic.requests["bytes"][rows])
    counters.add(
        traffic,
        rows,
        traffic.path_keys[rows],
        items=commands.view(np.int64),
        marked=linked,
        passed=~answered[rows],
    )


def _find(counters: Counters, site: Site) -> Iterator[Match]:
    records = counters.records()
    records = records[records["count"] > 0]
    if len(records) == 0:
        return
    scripts = Groups(records["place"])
    clients = scripts.sum(np.ones(len(records), np.int64))
    # What asks its clients to authenticate is the site's own.
    rare = (clients <= _CLIENTS_OF_ONE_INTRUDER) & (scripts.sum(records["passed"]) == 0)
    rare &= scripts.max((records["count"] > 1) & ~mostly(records, "declared"))
    if not rare.any():
        return
    requests = counters.first_examples(records)
    paths = decoded_paths(requests["url"])
    few, unlinked = clients <= FEW_CLIENTS, scripts.sum(records["marked"]) == 0
    # Among uploads, clients that get no page can change their address, or forge a referrer.
    pageless = scripts.min(matches(paths, _MISPLACED) & (site.pages_served(requests) == 0))
    rare &= np.where(pageless, few | unlinked, few & unlinked)
    in_use = rare[scripts.of_row] & _are_in_use(records, requests, paths, site)
    for script in np.unique(scripts.of_row[in_use]):
        rows = scripts.rows_of(script)
        own = records[rows]
        reason = (
            f"A script that this site had not served before answered "
            f"{counted(int(own['count'].sum()), 'request')}{time_taken(own)} with "
            f"{size_text(int(own['bytes'].sum()))}, to {counted(len(own), 'client')} that no page "
            "had sent there."
        )
        yield Match(
            own, (requests["host"][rows[0]], paths[rows[0]]), Outcome.POSSIBLE_BREACH, reason
        )


def _are_in_use(records: Records, requests: pa.RecordBatch, paths: pa.Array, site: Site) -> Mask:
    baseline, hosts = site.baseline, text_ids(requests["host"])
    keys = path_keys(hosts, Distinct(paths))
    since = baseline.watched_since(keys)
    watched = np.where(since == NEVER, 0, records["first"] - since)
    # A monitor or a cron job asks the same and is told the same.
    is_long = records["last"] - records["first"] >= _SCHEDULE_MILLISECONDS
    is_scheduled = is_long & mostly(records, "steady")
    is_driven = (records["changes"] >= USES) & ~is_scheduled
    posts = matches(requests["method"], "^POST$")
    is_known_site = np.where(
        watched >= DAY_MILLISECONDS,
        is_driven | posts & ~mostly(records, "steady"),
        is_driven & (watched >= _WARM_UP_MILLISECONDS),
    )
    visits = Groups(combine(records["client"], day_numbers(requests["time"], site.zone)))
    misplaced = matches(paths, _MISPLACED)
    explores = visits.sum((~misplaced).astype(np.int64))[visits.of_row] >= _SCRIPTS_OF_A_BACK_OFFICE
    elsewhere = (
        (records["count"] >= USES) & is_known_site & ~explores & ~are_logins(requests["url"])
    )
    elsewhere &= ~(matches(paths, _BACK_OFFICE) & (site.pages_served(requests) >= USES))
    elsewhere &= baseline.has_room_for(keys) & ~site.are_shared(records, requests)
    in_use = np.where(
        misplaced, (records["count"] > 1) & (posts | (records["changes"] > 1)), elsewhere
    )
    return np.asarray(
        in_use & (is_driven | ~are_catch_all(requests, hosts, np.zeros_like(hosts), baseline))
    )


NEW_SCRIPT = Pattern("new-script", _count, _find, USES, range(1, 4))
