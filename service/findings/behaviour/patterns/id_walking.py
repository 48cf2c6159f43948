"""Id walking: one client covers far more of a template's ids than its other clients do.

Paging is left out by the number's name, and so is a crawler on pages that are there for anyone.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.hashing import Ids, Mask
from urlsift.service.findings.behaviour.counters import Counters, Records, distinct_items, mostly
from urlsift.service.findings.behaviour.numbers import name_ids, numbers_in
from urlsift.service.findings.behaviour.pattern import Match, Pattern, Site, time_taken
from urlsift.service.findings.columns.distinct import matches
from urlsift.service.findings.outcomes import Outcome
from urlsift.service.findings.site.baseline import Baseline
from urlsift.service.findings.site.traffic import Traffic

IDS = 30
MANY_IDS = 100  # more than a person clicks through, or a page loads
ACCOUNTS = 3  # a site has few authors, and the first are its administrators
TIMES_THE_OTHERS = 10
_SPARSEST = 4  # numbers in the range for each that was asked for

_NOT_IDS = """
    p pg page paged pages pageno pagenum pagenumber pageindex seite pagina offset start startindex
    skip from to limit size count per_page page_size page_no page_num since after before cursor last
    seq sequence chunk part segment frame t ts time timestamp _ v ver version rev r rand nocache cb
    year month day week date x y z zoom lat lon lng w h width height q
"""
_AUTHORS = ("author",)
_CRAWLERS_GUIDE = r"^/(?:robots\.txt|sitemap[^/]*)$"
_COMMON_PROGRAM = (
    r"(?i)mozilla|curl|wget|python|go-http|java|okhttp|axios|node|ruby|perl|php|postman|^.?$"
)
_PRIVATE = (
    r"(?i)invoice|receipt|statement|payslip|payment|billing|/orders?\b|order_?(?:id|no)?="
    r"|account|customer|patient|booking|reservation|contract"
)


def _count(counters: Counters, traffic: Traffic, _baseline: Baseline) -> None:
    numbers = numbers_in(traffic.scored["url"], ~traffic.is_asset & ~traffic.is_suspicious)
    numbers = numbers.where(~np.isin(numbers.names, name_ids(tuple(_NOT_IDS.split()))))
    counters.add(
        traffic,
        numbers.rows,
        numbers.templates,
        answers=np.isin(numbers.names, name_ids(_AUTHORS)).astype(np.int64),
        items=numbers.values,
        marked=traffic.is_served[numbers.rows],
    )
    guides = np.flatnonzero(traffic.paths.match(_CRAWLERS_GUIDE))
    counters.add(
        traffic, guides, np.zeros(len(guides), np.uint64), passed=np.ones(len(guides), np.bool_)
    )


def _find(counters: Counters, site: Site) -> Iterator[Match]:
    everyone = counters.records()
    records = everyone[everyone["changes"] >= np.where(everyone["answer"], ACCOUNTS, IDS)]
    records = records[_are_methodical(records) | _are_many(records)]
    if len(records) == 0:
        return
    records = records[np.argsort(-records["changes"], kind="stable")]
    requests, ids = counters.first_examples(records), distinct_items(records)
    private = matches(requests["url"], _PRIVATE)
    crawled = np.isin(records["place"], _crawled_places(everyone))
    public = (crawled | mostly(records, "declared")) & ~private & (records["answer"] == 0)
    unknown_crawler = mostly(records, "declared") & (records["answer"] == 1)
    public |= ~private & ~_are_methodical(records)
    crawls = np.isin(records["client"], everyone["client"][everyone["passed"] > 0])
    has_own_name = ~matches(requests["user_agent"].fill_null(b""), _COMMON_PROGRAM)
    told = set[tuple[object, ...]]()
    for row in np.flatnonzero(~public & ~unknown_crawler & ~site.are_shared(records, requests)):
        own = records[row : row + 1]
        others = everyone[everyone["place"] == own["place"]]
        others = others[others["client"] != own["client"]]
        typical = int(np.median(distinct_items(others))) if len(others) else 0
        count, served = int(own["count"][0]), int(own["marked"][0])
        # With nobody to compare, a program that syncs its own records looks the same.
        is_telling = len(others) >= 2 or private[row] or 5 * served < 4 * count
        if not (own["answer"][0] or (is_telling and ids[row] >= TIMES_THE_OTHERS * typical)):
            continue
        # A URL may hold two numbers that move together, and that is one walk.
        same_requests = (own["client"][0], own["first"][0], own["last"][0], count)
        if same_requests in told:
            continue
        told.add(same_requests)
        about = "About " if IDS <= ids[row] < count else ""
        reason = (
            f"{about}{ids[row]:,} ids from {own['lowest'][0]} to {own['highest'][0]}"
            f"{time_taken(own)}, with {served:,} of {count:,} requests served"
        )
        if typical and not own["answer"][0]:
            reason += f"; other clients ask for about {typical:,}"
        outcome = Outcome.USUAL_PAGE if served else Outcome.REFUSED
        # A crawler without a name, or a partner's program, is worth a look but no alert.
        alike = np.count_nonzero(others["agents"] & own["agents"])  # as with the site's own app
        is_partner = has_own_name[row] and served == count and 4 * alike <= len(others)
        is_expected = is_partner or (crawls[row] and not private[row])
        if served and not own["answer"][0] and not is_expected:
            outcome = Outcome.UNUSUAL_RESPONSE if served >= IDS else Outcome.UNKNOWN
        yield Match(own, _subject(requests, int(row)), outcome, f"{reason}.")


def _are_methodical(records: Records) -> Mask:
    """Tell the clients that go in order, or leave few gaps."""
    ids = distinct_items(records)
    in_order = 2 * records["steps"] >= records["changes"] - 1
    dense = records["highest"] - records["lowest"] < _SPARSEST * ids
    referred = mostly(records, "referred")
    walks = np.where(
        referred,
        in_order & mostly(records, "quick") & (ids >= MANY_IDS),
        (in_order | dense) & (ids >= IDS),
    )
    lists_accounts = in_order & ~referred & (ids >= ACCOUNTS)
    return np.asarray(np.where(records["answer"], lists_accounts, walks))


def _are_many(records: Records) -> Mask:
    """Tell the programs that ask for very many, in whatever order."""
    rushes = mostly(records, "quick") & ~mostly(records, "referred")
    return np.asarray(rushes & (distinct_items(records) >= MANY_IDS))


def _crawled_places(records: Records) -> Ids:
    return np.asarray(records["place"][mostly(records, "declared") & mostly(records, "marked")])


def _subject(requests: pa.RecordBatch, row: int) -> tuple[object, ...]:
    template = numbers_in(requests["url"][row : row + 1], np.ones(1, np.bool_)).templates[:1]
    return requests["host"][row], requests["client"][row], template.tolist()


ID_WALKING = Pattern("id-walking", _count, _find, IDS, range(ACCOUNTS, ACCOUNTS + 5))
