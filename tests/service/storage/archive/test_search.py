from datetime import timedelta, timezone

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.worker import DAY, NOON, flagged, harmless, scored_batch
from urlsift.service.core.errors import UserError
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.archive.parts import Part
from urlsift.service.storage.archive.search import Search, hunt
from urlsift.service.storage.archive.storage import LocalStorage
from urlsift.service.storage.redis.traffic.stream import EntryId

HOUR = timedelta(hours=1)
IN_HEADER = {"part": "user_agent", "name": None, "text": "${jndi:ldap://x}"}
REQUESTS = [
    harmless("/", method="GET", status=200, bytes=500, user_agent=b"Mozilla/5.0 Firefox"),
    flagged("/?id=-1+UNION%20SELECT", method="GET", status=500, bytes=0, time=NOON + HOUR),
    flagged("/?q=%253Cscript", kind="xss", method="post", status=503, time=NOON + 2 * HOUR),
    flagged("/a", kind="jndi", evidence=IN_HEADER, score=0.6, status=404, time=NOON + 3 * HOUR),
    harmless("/caf%C3%A9.*", bytes=2 * 10**9, user_agent=b"sqlmap/1.7\xff", time=NOON + 4 * HOUR),
]


def archive_of(folder, requests):
    archive = Archive(LocalStorage(folder))
    for number, request in enumerate(requests):
        entry = EntryId(number, 0)
        archive.write(Part(request["time"].date(), entry, entry), [pa.table(scored_batch(request))])
    return archive


def urls(matches):
    return [url for batch in matches.page for url in batch["url"].to_pylist()]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"status": ["5XX"]}, [1, 2]),
        ({"status": ["404", "200"]}, [0, 3]),
        ({"method": ["POST"]}, [2]),
        ({"kind": ["xss", "jndi"]}, [2, 3]),
        ({"user_agent": "SQLMAP"}, [4]),
        ({"min_score": 0.6, "max_score": 0.6}, [3]),
        ({"min_bytes": 10**9}, [4]),
        ({"max_bytes": 0}, [1]),
        ({"since": NOON + HOUR, "until": NOON + 3 * HOUR}, [1, 2]),
        ({"since": (NOON + 4 * HOUR).astimezone(timezone(-9 * HOUR))}, [4]),
        ({"text": "id=-1 union select"}, [1]),
        ({"text": "%20SELECT"}, [1]),
        ({"text": "<script"}, [2]),
        ({"text": "${jndi"}, [3]),
        ({"text": "CAFÉ"}, [4]),
        ({"text": ".*"}, [4]),
        ({"status": ["5xx"], "method": ["get"], "malicious": True}, [1]),
    ],
)
def test_each_filter_picks_its_requests(tmp_path, filters, expected):
    found = hunt(archive_of(tmp_path, REQUESTS), [DAY], Search(**filters), offset=0, limit=9)
    assert urls(found) == [REQUESTS[number]["url"] for number in expected]


@pytest.mark.parametrize(
    "filters",
    [
        {"status": ["4x4"]},
        {"min_score": 0.9, "max_score": 0.1},
        {"since": NOON + HOUR, "until": NOON},
    ],
)
def test_a_filter_that_makes_no_sense_is_named(filters):
    with pytest.raises(UserError, match=f"^{next(iter(filters))}: "):
        Search(**filters)


@settings(max_examples=30)
@given(
    hours=st.lists(st.integers(0, 30), max_size=10),
    offset=st.integers(0, 6),
    limit=st.integers(1, 6),
    newest_first=st.booleans(),
)
def test_any_page_is_in_order_of_time_however_the_requests_arrived(
    tmp_path_factory, hours, offset, limit, newest_first
):
    requests = [
        harmless(f"/{n}", time=NOON + hour * HOUR, client=f"192.0.2.{hour}", status=200 + n % 3)
        for n, hour in enumerate(hours)
    ]
    archive = archive_of(tmp_path_factory.mktemp("archive"), requests)
    search = Search(status=["200", "201"])
    found = hunt(
        archive, archive.days(), search, offset=offset, limit=limit, newest_first=newest_first
    )
    matching = sorted((one for one in requests if one["status"] < 202), key=lambda one: one["time"])
    in_order = [one["url"] for one in matching][:: -1 if newest_first else 1]
    assert urls(found) == in_order[offset:][:limit]
    assert found.total == len(matching)
    assert found.client_total == len({one["client"] for one in matching})
