"""Two weeks of a site that names nothing in English, with every harmless look-alike of an attack's
behaviour on every day, and attackers to add.
"""

import random
from datetime import UTC, datetime, timedelta

from tests.support.queues import address, word

START = datetime(2026, 4, 6, tzinfo=UTC)
HOST, DAYS = "kauppa.example", 14
LOGIN = "/tili/kirjaudu"
BROWSERS = [f"Mozilla/5.0 (X11; Linux x86_64) Firefox/{number}.0" for number in range(120, 140)]
CRAWLER = "Mozilla/5.0 (compatible; ExampleBot/2.1; +https://search.example.net/bot)"
OFFICE = "192.0.2.250"
PAGE = f"https://{HOST}/"


class Day:
    def __init__(self, number, seed=0):
        self.number, self.requests = number, []
        self.random = random.Random(f"{seed} {number}")

    def send(self, client, hits, *, pause=(2, 40), hour=None, agent=None, referer=None):
        """`hits` are (method, URL, status, bytes). Pauses are drawn between two bounds."""
        hour = self.random.uniform(6, 20) if hour is None else hour
        time = START + timedelta(days=self.number, hours=hour)
        agent = agent or self.random.choice(BROWSERS)
        for method, url, status, size in hits:
            self.requests.append(
                {"url": url, "method": method, "status": status, "bytes": size, "host": HOST}
                | {"client": client, "time": time, "user_agent": agent, "referer": referer}
            )
            time += timedelta(seconds=self.random.uniform(*pause))

    def visitor(self):
        return address(self.random.randrange(3000))

    def in_order(self):
        return sorted(self.requests, key=lambda request: request["time"])


def get(url, size=9000, status=200):
    return "GET", url, status, size


def post(url, status=200, size=5200):
    return "POST", url, status, size


def ordinary_day(number, seed=0):
    day = Day(number, seed)
    draw = day.random
    for visit in range(90):
        hits = [get("/", 30_000), get("/app.css"), get("/haku.php?sana=tee", 12_000)]
        hits += [get(f"/tuote/{draw.randrange(1, 900)}") for _ in range(draw.randint(1, 5))]
        if draw.random() < 0.4:
            mistyped = [post(LOGIN)] * draw.choice([0, 0, 0, 1, 2, 6])
            hits += [get(LOGIN, 5000), *mistyped, post(LOGIN, 303, 0)]
            hits += [get(f"/lasku?nro={draw.randrange(5000, 9000)}", 40_000), get("/vie", 90_000)]
        day.send(OFFICE if visit % 3 == 0 else day.visitor(), hits, referer=PAGE)
    for look_alike in LOOK_ALIKES:
        look_alike(day)
    return day


def webhook(day):
    day.send("192.0.2.10", [post("/maksut/vastaanota", size=2)] * 200, pause=(0, 4), agent="Ruby")


def poller(day):
    hits = [post("/rpc", size=2400)] * 300
    day.send("192.0.2.11", hits, pause=(60, 60), hour=1, agent="Go-http-client/1.1")
    day.send(day.visitor(), [post("/ajax", size=60)] * 80, pause=(5, 5), referer=PAGE)
    day.send("192.0.2.12", [post("/oauth/token", size=900)] * 90, pause=(0, 9), agent="okhttp/4")


def busy_programs_and_people(day):
    for url, status in (("/tilaukset", 201), ("/graphql", 200)):
        for _ in range(8):
            day.send(day.visitor(), [post(url, status, 1500)], referer=PAGE)
    day.send("192.0.2.13", [post("/tilaukset", 422, 80)] * 40, pause=(0, 2), agent="axios/1.7")
    day.send("192.0.2.14", [post("/tilaukset", 500, 80)] * 40, pause=(0, 2), agent="axios/1.7")
    retries = [post("/oauth/token", 400, 60)] * 35 + [post("/oauth/token", 200, 900)]
    day.send("192.0.2.15", retries, pause=(4, 7), agent="kauppa-cli/1.3")
    handshake = [post(f"/synkka{word(day.number)}.asmx", status, 900) for status in (401, 200)]
    day.send("192.0.2.16", handshake * 5, agent="Mozilla/4.0")
    queries = [post("/graphql", size=day.random.randrange(9000, 16_000)) for _ in range(90)]
    day.send(day.visitor(), queries, pause=(0, 3))


def crawler_on_dead_links(day):
    hits = [get(f"/vanha/{word(n)}.html", 300, 404) for n in range(60)]
    day.send("192.0.2.20", hits, pause=(0, 2), agent=CRAWLER)
    mixed = [one for n, miss in enumerate(hits) for one in (miss, get(f"/ohje/{word(n)}"))]
    day.send("192.0.2.21", mixed, pause=(0, 2), agent="Java/17")


def broken_deployment(day):
    if day.number == 5:
        hits = [get(f"/build/{word(n)}.js", 300, 404) for n in range(30)]
        hits += [get(f"/osat/{word(n)}", 300, 404) for n in range(30)]
        for _ in range(8):
            day.send(day.visitor(), hits, pause=(0, 1), referer=PAGE)
        served_before = [get(f"/ohje/{word(n)}", 300, 404) for n in range(40)]
        day.send("192.0.2.22", served_before, pause=(0, 1), agent="curl/8")


def crawler_on_public_pages(day):
    hits = [get(f"/tuote/{n}") for n in range(1, 150)]
    day.send("192.0.2.23", hits, pause=(0, 3), agent=CRAWLER)


def paging(day):
    for url in ("/lista?page={}", "/blogi/page/{}/", "/rajapinta/rivit?limit=1&offset={}"):
        hits = [get(url.format(n)) for n in range(1, 70)]
        day.send("192.0.2.24", hits, pause=(0, 2), agent="python-requests/2.32")
        for _ in range(3):
            day.send(day.visitor(), hits[:2], referer=PAGE)


def release(day):
    for number in range(25 * (day.number >= 7)):
        hits = [get(f"/vertaa.php?a={word(n)}", 7000 + 300 * n) for n in range(4)]
        day.send(day.visitor(), hits, referer=PAGE if number % 5 else None)


def popular_download(day):
    for _ in range(12 * (day.number >= 8)):
        day.send(day.visitor(), [get("/lataa/kuvasto.zip", 900_000_000)], referer=PAGE)


def video(day):
    if day.number >= 9:
        day.send(day.visitor(), [get("/katso", 80_000_000, 206)] * 30, referer=PAGE)


def well_known_files(day):
    urls = ["/apple-touch-icon.png", "/.well-known/assetlinks.json", "/browserconfig.xml"]
    urls += ["/apple-app-site-association", "/autodiscover/autodiscover.xml", "/ads.txt"]
    day.send(day.visitor(), [get(url, 300, 404) for url in urls], pause=(0, 1))


LOOK_ALIKES = [
    *(webhook, poller, crawler_on_dead_links, broken_deployment, crawler_on_public_pages),
    *(busy_programs_and_people, paging, release, popular_download, video, well_known_files),
]


def guess_passwords(day, client="203.0.113.1", ending=()):
    day.send(client, [post(LOGIN)] * 400 + list(ending), pause=(1, 3))


def guess_a_password(day, client="203.0.113.2"):
    guess_passwords(day, client, [post(LOGIN, 303, 0)])


def guess_from_many(day):
    for number in range(120):
        day.send(f"2001:db8::{number:x}", [post(LOGIN)] * (1 + number % 2))


def guess_paths(day, client="203.0.113.3"):
    day.send(client, [get(f"/{word(n)}", 300, 404) for n in range(150)], pause=(0, 1))


def walk_ids(day, client="203.0.113.4"):
    hits = [get(f"/lasku?nro={n}", 40_000) for n in range(5000, 5300)]
    day.send(client, hits, pause=(0, 2))


def list_authors(day, client="203.0.113.5"):
    day.send(client, [get(f"/?author={n}", 0, 301) for n in range(1, 8)], pause=(0, 2))


def use_a_shell(day, client="203.0.113.6", url="/kuvat/apu.php"):
    day.send(client, [post(url, size=200 + 90 * n) for n in range(12)])


def take_everything(day, client="203.0.113.7"):
    day.send(client, [get("/vie?kaikki=1", 1_400_000_000)])


def seek_wordpress(day, client="203.0.113.8"):
    day.send(client, [get("/wp-login.php", 300, 404)])


def run_a_scanner(day, client="203.0.113.9"):
    day.send(client, [get("/", 30_000), get("/tuote/1")], agent="Mozilla/5.00 (Nikto/2.5.0)")
