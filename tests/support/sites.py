"""Harmless days on six hosts, full of what a detector might take for an attack.

A visit is a run of requests from one client. Each host is a function that yields one visit.
"""

import json
import random
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from urllib.parse import quote, urlencode

from urlsift.service.core.records import REQUEST_SCHEMA, request_batch

FIRST_DAY = date(2026, 3, 2)
BROWSERS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/131.0.0.0 Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 "
    "(KHTML, like Gecko) Version/18.1 Mobile/15E148 Safari/604.1",
]
CRAWLER = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
INTRANET = "192.168.1.10:3000"

_GOODS = ["lamp", "chair", "desk", "rug", "mirror", "shelf", "kettle", "quilt", "vase", "stool"]
_SEARCHES = [
    *("{} for kids' room", '24" {}', "{} & cover", "select oak {}", "{} (set of 2)", "{} or sofa"),
    *("l'atelier {}", "настольная {}", "{} 50% off", "drop leaf {}", "{} <100", "red {}", "{}"),
]
_PROJECTS = ["web/shop", "web/blog", "ops/deploy", "data/etl", "mobile/app"]
_FILES = [
    *("README.md", "Dockerfile", ".env.example", ".gitignore", "docker-compose.yml", "src/main.py"),
    *(".gitlab-ci.yml", "config/database.yml", "db/schema.sql", "package.json", "docs/setup.md"),
]
_COLUMNS = ["name", "region", "total", "status", "created_at", "customer_id"]
_TABLES = ["orders", "customers", "refunds", "users"]
_METRICS = ["http_requests_total", "node_cpu_seconds_total", "queue_depth", "process_open_fds"]


class Hit(NamedTuple):
    url: str
    status: int = 200
    size: int = 9000  # bytes, before some noise
    method: str = "GET"


def _url(path, **parameters):
    return f"{path}?{urlencode(parameters)}"


def _shop(rng):
    campaign = {"utm_source": "news", "utm_campaign": "Spring | 20% off [EU]"}
    yield Hit(rng.choice(["/", _url("/", **campaign), _url("/", gclid=rng.randbytes(24).hex())]))
    yield Hit("/static/app.css", rng.choice([200, 304]))
    for _ in range(rng.randint(1, 4)):
        good = rng.choice(_GOODS)
        yield Hit(_url("/search", q=rng.choice(_SEARCHES).format(good)))
        yield Hit(_url(f"/products/{good}", page=rng.randint(1, 4), sort="price desc"))
        yield Hit(_url("/item", id=rng.randint(1, 400)))
    if rng.random() < 0.05:
        yield Hit(_url("/item", id=rng.choice(["undefined", "[object Object]", "12)", ""])), 404)
    if rng.random() < 0.3:
        yield Hit("/login")
        for _ in range(rng.choice([0, 0, 0, 1, 3])):  # a mistyped password
            yield Hit("/login", method="POST")
        yield Hit("/login", 302, 0, "POST")
    if rng.random() < 0.1:
        yield Hit("/apple-touch-icon.png", 404, 150)


def _forge(rng):
    project = rng.choice(_PROJECTS)
    yield Hit(f"/{project}")
    for file in rng.sample(_FILES, 3):
        view = rng.choice(["-/blob/main", "-/raw/main", "browse"])
        yield Hit(f"/{project}/{view}/{file}", size=300 + 400 * len(file))
    yield Hit(f"/{project}/issues/{rng.randint(1, 90)}")
    yield Hit(_url(f"/{project}/issues", q='is:open label:"needs review" author:@me'))
    if rng.random() < 0.3:
        yield Hit(f"/{project}.git/info/refs?service=git-upload-pack")
        yield Hit(f"/{project}.git/git-upload-pack", size=4_000_000, method="POST")


def _file_share(rng):
    folder = f"/files/projects/{rng.choice(_PROJECTS).partition('/')[2]}"
    yield Hit("/")
    yield Hit(f"{folder}/", 207, method="PROPFIND")
    for file in rng.sample(_FILES, 2):
        yield Hit(f"{folder}/{file}", size=300 + 400 * len(file))
    name = rng.choice(["Q{} report (final).pdf", "Ann's notes #{}.docx", "Tom & Sue {}.jpg"])
    yield Hit(f"/files/shared/{quote(name.format(rng.randint(1, 4)))}", size=2_500_000)


def _dashboard(rng):
    yield Hit("/")
    yield Hit(f"/d/{rng.choice(_TABLES)}?from=now-6h&to=now")
    for _ in range(rng.randint(1, 3)):
        yield Hit(report_url(rng))
        series = f'{rng.choice(_METRICS)}{{job=~"{rng.choice(_GOODS)}.*"}}'
        query = rng.choice(["sum(rate({}[5m])) by (job)", "{} > 0 or vector(0)", "max({})"])
        yield Hit(_url("/api/v1/query", query=query.format(series), step=60))


def report_url(rng):
    """The dashboard's reports take SQL by design."""
    one, other = rng.sample(_COLUMNS, 2)
    table, number = rng.choice(_TABLES), rng.randint(1, 500)
    statements = [
        f"SELECT {one}, count(*) FROM {table} GROUP BY {one} ORDER BY 2 DESC",
        f"select {one}, {other} from {table} where total > {number} and status = 'paid'",
        f"SELECT * FROM {table} WHERE {one} IN (SELECT {one} FROM refunds) LIMIT {number}",
        f"select {one} from {table} union select {other} from customers",
    ]
    return _url("/report", sql=rng.choice(statements), limit=rng.choice([10, 50, 100]))


def _api(rng):
    yield Hit("/v1/me", size=400)
    yield Hit(filter_url(rng))
    for page in range(1, rng.randint(2, 5)):
        yield Hit(_url("/v1/orders", page=page, fields="id,total,customer(name)"))
    yield Hit(f"/v1/orders/{rng.randint(1000, 9000)}", rng.choice([200] * 9 + [404]), 700)
    yield Hit(_url("/odata/Items", **{"$filter": f"Name eq '{rng.choice(_GOODS)}' or Price lt 9"}))


def filter_url(rng):
    """The API's filters are those of a document store."""
    conditions = [{"$ne": None}, {"$gt": rng.randint(1, 99)}, {"$regex": f"^{rng.choice(_GOODS)}"}]
    return _url("/v1/items", filter=json.dumps({rng.choice(_COLUMNS): rng.choice(conditions)}))


def _intranet(rng):
    page = f"/wiki/{rng.choice(['Holidays', 'IT_(help)', 'Expenses', 'Who%27s_who'])}"
    yield Hit("/")
    if rng.random() < 0.4:
        yield Hit(_url("/login", next=f"http://{INTRANET}{page}"))
        yield Hit("/login", 302, 0, "POST")
    yield Hit(page)
    yield Hit(_url("/people", name=rng.choice(["O'Neil", "Müller", "de la Cruz", "Ng"])))


class _Site(NamedTuple):
    visit: object
    network: str
    clients: int
    visits: int  # in a day


SITES = {
    "shop.example.com": _Site(_shop, "198.51.100", 250, 60),
    "git.example.com": _Site(_forge, "10.1.0", 25, 30),
    "files.example.com": _Site(_file_share, "10.2.0", 30, 30),
    "bi.example.com": _Site(_dashboard, "10.3.0", 12, 25),
    "api.example.com": _Site(_api, "203.0.113", 20, 40),
    INTRANET: _Site(_intranet, "192.168.1", 40, 40),
}


def harmless_day(number, seed=0):
    """Return the requests of a day, counted from 0, oldest first and as `/score` takes them."""
    rng, requests = random.Random(f"{seed} {number}"), []
    midnight = datetime.combine(FIRST_DAY + timedelta(number), datetime.min.time(), UTC)

    def add(host, client, agent, hits, start, pause, *, refers=False):
        referer = None
        for step, hit in enumerate(hits):
            time = midnight + timedelta(seconds=start + step * pause)
            size = 0 if hit.status == 304 else int(hit.size * rng.uniform(0.8, 1.2))
            requests.append(
                {"url": hit.url, "method": hit.method, "status": hit.status, "bytes": size}
                | {"host": host, "client": client, "time": time.isoformat()}
                | {"user_agent": agent, "referer": referer}
            )
            if refers and hit.status == 200:
                referer = f"{'http' if host == INTRANET else 'https'}://{host}{hit.url}"

    for host, site in SITES.items():
        is_browsed = site.visit is not _api
        for _ in range(site.visits):
            person = rng.randrange(site.clients)
            agent = BROWSERS[person % len(BROWSERS)] if is_browsed else "python-requests/2.32.3"
            start, pause = rng.uniform(7, 22) * 3600, rng.uniform(2, 30)
            client = f"{site.network}.{person + 2}"
            add(host, client, agent, list(site.visit(rng)), start, pause, refers=is_browsed)

    crawled = [
        Hit(f"/item?id={n}", 404 if n % 17 == 0 else 200) for n in rng.sample(range(400), 80)
    ]
    add("shop.example.com", "192.0.2.200", CRAWLER, [Hit("/robots.txt"), *crawled], 60, 600)
    paid = [Hit("/hooks/payment", size=2, method="POST")] * 70
    add("shop.example.com", "192.0.2.201", "Payments/1.0", paid, 300, 1200)
    polls = [Hit("/server-status?auto", size=1200)] * 96
    add("bi.example.com", "10.3.0.250", "check_http/2.3", polls, 30, 900)
    return sorted(requests, key=lambda request: request["time"])


def harmless_days(count, seed=0):
    return [request for number in range(count) for request in harmless_day(number, seed)]


def batch_of(requests):
    """Return such requests as the batch that a training reads."""
    columns = {name: [request.get(name) for request in requests] for name in REQUEST_SCHEMA.names}
    return request_batch(
        columns | {"time": [t and datetime.fromisoformat(t) for t in columns["time"]]}
    )
