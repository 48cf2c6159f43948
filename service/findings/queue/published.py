"""Files with sensitive names that a site hands to its users, as a forge or a file share does."""

import numpy as np
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Mask, combine, text_ids
from urlsift.service.findings.behaviour.watch import Watch
from urlsift.service.findings.columns.distinct import matches
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.networks import PRIVATE_NETWORKS, in_networks
from urlsift.service.findings.sightings import PROBE, Sightings
from urlsift.service.findings.site.baseline import Baseline, Habit
from urlsift.service.findings.site.paths import decoded_paths

# A file of a repository at some revision, or of a user's own storage.
_BROWSING_ROUTE = (
    r"^/[^/]+/.+/(?:blob|raw|blame|src/(?:branch|commit|tag))/[^/]+/|/remote\.php/(?:web)?dav/"
)
_NEVER_PUBLISHED = r"^/+[^/]*$|\.\.[/\\;]"  # at the root, or reached by climbing
_STATUS_PAGE = r"^/(?:server-status|nginx_status|(?:fpm-)?status|metrics)(?:\?|$)"
_POLLS, _POLLING_MILLISECONDS = 12, 3_600_000
_DEEP = 4  # paths with this many slashes are one area, since a forge has a folder for each owner
_PAGES_OF_A_REGULAR = 2
_PROBES_OF_A_SCANNER = 2
_REGULARS, _FILES, _FOLDERS = 3, 3, 2  # in an area, which then counts as published


def are_published(suspects: Sightings, watch: Watch, baseline: Baseline) -> Mask:
    """Tell the served probes that were users or monitors at work. `baseline` learns where."""
    statuses = suspects.table["status"].fill_null(0).to_numpy()
    probes = np.asarray(pc.equal(suspects.table["kind"], PROBE).fill_null(False))
    served = probes & ((statuses // 100 == 2) | (statuses == 304))
    if not served.any():
        return np.zeros_like(probes)
    missed = probes & (statuses // 100 == 4)
    monitored = _are_monitored(suspects, served, baseline)
    return monitored | _are_for_users(suspects, served, missed, watch, baseline)


def _are_monitored(suspects: Sightings, served: Mask, baseline: Baseline) -> Mask:
    """Tell the status pages that a program on the site's own network reads all day."""
    polls = served & matches(suspects.table["url"], _STATUS_PAGE)
    if polls.any():
        got = suspects.where(polls)
        hosts = text_ids(got.table["host"])
        readers = combine(got["fingerprint"], got["client_id"], text_ids(got.table["user_agent"]))
        same = Groups(readers)
        last = same.max(got["last_seen"]).clip(0)
        steady = (same.sum(got["count"]) >= _POLLS) & (
            last - same.min(got["first_seen"]) >= _POLLING_MILLISECONDS
        )
        steady &= np.asarray(in_networks(got.table["client"].take(same.first), PRIVATE_NETWORKS))
        rows = same.first[steady]
        baseline.note(Habit.IS_MONITORED, hosts[rows], readers[rows], last[steady])
        polls[polls] = baseline.has(Habit.IS_MONITORED, hosts, readers)
    return polls


def _are_for_users(
    suspects: Sightings, served: Mask, missed: Mask, watch: Watch, baseline: Baseline
) -> Mask:
    published = served.copy()
    urls = suspects.table["url"].filter(served)
    published[served] = ~matches(decoded_paths(urls), _NEVER_PUBLISHED)
    if not published.any():
        return published
    clients = Groups(combine(suspects["client_id"], suspects["day"]))
    misses = clients.count_distinct(suspects["fingerprint"], missed)
    innocent = (misses < _PROBES_OF_A_SCANNER)[clients.of_row][published]

    got = suspects.where(published)
    hosts, paths = text_ids(got.table["host"]), decoded_paths(got.table["url"])
    regular = innocent & (watch.pages_served(got) >= _PAGES_OF_A_REGULAR)
    areas = text_ids(pc.binary_slice(paths, 1, 256), until=ord("/"))
    areas[np.asarray(pc.count_substring(paths, "/")) >= _DEEP] = 0
    folders = text_ids(pc.replace_substring_regex(paths, "[^/]*$", "", max_replacements=1))

    files = Groups(got["fingerprint"])
    takers = files.count_distinct(got["client_id"], np.ones(len(got), np.bool_))

    def taken_mostly_by(some: Mask) -> Mask:
        return np.asarray(2 * files.count_distinct(got["client_id"], some) >= takers)[files.of_row]

    regular &= taken_mostly_by(regular)
    area = Groups(combine(hosts, areas, got["day"]))
    shown = area.count_distinct(got["client_id"], regular) >= _REGULARS
    shown &= area.count_distinct(got["fingerprint"], regular) >= _FILES
    shown &= area.count_distinct(folders, regular) >= _FOLDERS
    rows = area.first[shown]
    baseline.note(
        Habit.PUBLISHES, hosts[rows], areas[rows], area.max(got["last_seen"])[shown].clip(0)
    )

    referred = np.asarray(got.table["referer"].is_valid())
    users = baseline.has(Habit.PUBLISHES, hosts, areas) & (regular | innocent & referred)
    users |= innocent & matches(paths, _BROWSING_ROUTE)
    published[published] = taken_mostly_by(users) & innocent
    return published
