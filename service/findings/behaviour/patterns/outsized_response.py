"""An outsized response: far more bytes than its path, or its whole host, had ever given.

A download that many fetch is left out, and so are parts of a file, media and installers.
"""

from collections.abc import Iterator

import numpy as np

from urlsift.featurizer.kernels.hashing import text_ids
from urlsift.service.core.text import counted, size_text
from urlsift.service.findings.behaviour.counters import Counters, mostly
from urlsift.service.findings.behaviour.pattern import Match, Pattern, Site
from urlsift.service.findings.columns.distinct import Distinct, matches
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.outcomes import Outcome
from urlsift.service.findings.site.baseline import Baseline, path_keys
from urlsift.service.findings.site.paths import decoded_paths
from urlsift.service.findings.site.traffic import Traffic

LARGE_BYTES = 10**7
HUGE_BYTES = 5 * 10**7
TIMES_THE_PATH, TIMES_THE_HOST = 20, 5
FEW_CLIENTS = 3
_GIANTS = 2
_MAX_COMPARED = 100  # a host with more lone archives in a day is a file server
_WARM_UP_MILLISECONDS = 6 * 3_600_000  # a nightly export is in a log's first hours
_ARCHIVE = r"\.(?:zip|tar|tgz|gz|bz2|xz|zst|rar|7z|pdf)$"

_MADE_TO_BE_LARGE = (
    r"\.(?:mp[34]|m4[avs]|webm|mkv|mov|avi|og[gv]|flac|wav|iso|dmg|pkg|exe|msi|apk|deb|rpm|appimage"
    r"|whl|jar)$|/git-upload-pack$|/blobs/sha256:"
)


def _count(counters: Counters, traffic: Traffic, _baseline: Baseline) -> None:
    sizes = traffic.requests["bytes"]
    rows = np.flatnonzero((traffic.statuses == 200) & (sizes >= LARGE_BYTES) & ~traffic.is_asset)
    if len(rows):
        # A sensitive file is a finding at any size.
        rows = rows[
            ~matches(traffic.paths.at(rows), _MADE_TO_BE_LARGE) & ~traffic.is_sensitive[rows]
        ]
        counters.add(traffic, rows, traffic.path_keys[rows], items=sizes[rows])


def _find(counters: Counters, site: Site) -> Iterator[Match]:
    records = counters.records()
    if len(records) == 0:
        return
    places = Groups(records["place"], -records["highest"], records["client"])
    largest = records[places.first]
    size, since = largest["highest"], places.min(records["first"])
    as_large = 2 * records["highest"] >= size[places.of_row]
    requests = counters.first_examples(largest)
    paths = decoded_paths(requests["url"])
    keys = path_keys(text_ids(requests["host"]), Distinct(paths))
    of_path = site.baseline.largest_of_path(keys, since)
    of_host = site.baseline.largest_of_host(keys, since)

    # Behind a proxy, each download may be another person's.
    shared = site.are_shared(records, counters.first_examples(records))
    rare = places.sum(np.where(shared, records["count"], 1) * as_large) <= FEW_CLIENTS
    beyond_path = (of_path > 0) & (size >= TIMES_THE_PATH * of_path)
    beyond_path &= (size >= HUGE_BYTES) | (size > of_host) | (size >= TIMES_THE_PATH**2 * of_path)

    # A new file that a page links to is a download, whose first taker is always alone.
    is_file, linked = matches(paths, _ARCHIVE), mostly(largest, "referred")
    is_known_host = since - site.baseline.watched_since(keys) >= _WARM_UP_MILLISECONDS
    huge = rare & (of_host > 0) & (size >= np.maximum(TIMES_THE_HOST * of_path, HUGE_BYTES))
    huge &= np.where(is_file, ~linked, is_known_host)
    beyond_host = huge & (size >= TIMES_THE_HOST * of_host)
    # One or two earlier giants, perhaps stolen too, do not make an unlinked archive usual.
    stray = np.zeros_like(huge)
    for place in np.flatnonzero(huge & is_file & ~beyond_host)[:_MAX_COMPARED]:
        bar = int(size[place]) // TIMES_THE_HOST
        stray[place] = site.baseline.paths_as_large(keys[place], since[place], bar) <= _GIANTS
    outsized = np.flatnonzero(rare & (beyond_path | beyond_host | stray))
    for place in outsized[np.argsort(-size[outsized], kind="stable")]:
        rows = places.rows_of(place)
        own = records[rows[as_large[rows]]]
        comparison = "no page links to this new archive, and the host has hardly any as large"
        if beyond_path[place] or beyond_host[place]:
            what, usual = ("path", of_path) if beyond_path[place] else ("host", of_host)
            comparison = f"this {what} had given about {size_text(int(usual[place]))} at most"
        sent = f"A response of {size_text(int(size[place]))}, to {counted(len(own), 'client')}"
        reason = f"{sent}; {comparison}."
        yield Match(own, (requests["host"][place], paths[place]), Outcome.POSSIBLE_BREACH, reason)


OUTSIZED_RESPONSE = Pattern("outsized-response", _count, _find, 1, range(1, 4))
