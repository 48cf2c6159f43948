"""Path guessing: a burst of different paths that the site never served.

A crawler on dead links says who it is, or finds pages in between. After a broken deployment it is
assets that are missing, or paths that were served before, and pages refer to them.
"""

from collections.abc import Iterator

import numpy as np

from urlsift.service.core.text import counted
from urlsift.service.findings.behaviour.counters import Counters, distinct_items, mostly
from urlsift.service.findings.behaviour.pattern import Match, Pattern, Site, time_taken
from urlsift.service.findings.columns.distinct import matches
from urlsift.service.findings.outcomes import Outcome
from urlsift.service.findings.sightings import NOT_FOUND
from urlsift.service.findings.site.baseline import Baseline
from urlsift.service.findings.site.paths import decoded_paths
from urlsift.service.findings.site.traffic import Traffic

PATHS = 20
_MISSES_PER_PAGE = 4
_EXAMPLES = range(PATHS - 4, PATHS + 1)

# What nobody links to, so that not even a crawler's name or a referrer explains it.
_TECHNICAL = (
    r"admin|backup|config|setup|install|shell|debug|console|manager|editor/|cgi-bin|phpinfo"
    r"|/\.\w|\.(?:bak|old|sql|env|ini|conf|ya?ml)$"
)
_MANGLED_LINK = r"""https?:/|/www\.|mailto:|javascript:|["'<>(]"""  # a crawler misread a page
_ARTICLE = r"\w-\w+-\w+[^/]*/?$|/(?:19|20)\d\d/\d\d/|[0-9a-f]{12}"  # no guess, but a dead link
_WORD = r"^(?:/\w+)?/[a-z]\w{0,11}/?$"  # as from a list
_TECHNICAL_WORDS = 3


def _count(counters: Counters, traffic: Traffic, baseline: Baseline) -> None:
    missing = np.isin(traffic.statuses, (*NOT_FOUND, 401)) & ~traffic.is_asset
    missing[missing] = ~matches(traffic.paths.at(missing), _MANGLED_LINK)
    first_served = baseline.first_served(traffic.path_keys[missing])
    missing[missing] = first_served > traffic.requests["time"][missing]
    pages = traffic.is_served & ~traffic.is_asset & ~traffic.is_post & ~traffic.is_suspicious
    rows = np.flatnonzero(missing | pages & ~traffic.requests["declared"])
    technical = np.zeros(len(rows), np.bool_)
    technical[missing[rows]] = matches(traffic.paths.at(missing), _TECHNICAL)
    counters.add(
        traffic,
        rows,
        np.zeros(len(rows), np.uint64),
        items=traffic.path_keys[rows].view(np.int64),
        marked=technical,
        passed=pages[rows],
    )


def _find(counters: Counters, site: Site) -> Iterator[Match]:
    records = counters.records()
    records = records[records["count"] >= PATHS]
    records = records[distinct_items(records) >= PATHS]
    if len(records) == 0:
        return
    records = records[np.argsort(-records["count"], kind="stable")]
    owners, examples = counters.examples(records)
    paths = decoded_paths(examples["url"])
    articles, words = (
        2 * np.bincount(owners, matches(paths, shape)) > len(_EXAMPLES)
        for shape in (_ARTICLE, _WORD)
    )
    finds_pages = records["count"] < _MISSES_PER_PAGE * records["interrupted"].astype(np.int64)
    follows_links = mostly(records, "referred") | articles | finds_pages
    rushes = mostly(records, "quick") & ~mostly(records, "declared")
    tries_a_list = words & (records["marked"] >= _TECHNICAL_WORDS)
    guessing = mostly(records, "marked") | (rushes | tries_a_list) & ~follows_links

    requests = counters.first_examples(records)
    guessing &= ~site.are_shared(records, requests) & (
        2 * site.already_told(requests) < records["count"]
    )
    for row in np.flatnonzero(guessing):
        own = records[row : row + 1]
        pages = counted(int(own["passed"][0]), "page")
        reason = (
            f"{own['count'][0]:,} requests{time_taken(own)} for about {distinct_items(own)[0]:,} "
            f"paths that this site never served; it found {pages}."
        )
        yield Match(own, (requests["host"][row], requests["client"][row]), Outcome.REFUSED, reason)


PATH_GUESSING = Pattern("path-guessing", _count, _find, PATHS, _EXAMPLES)
