"""Two ways to a day's findings in Redis: through the API, and through the worker's code."""

from functools import partial

from tests.support.queues import KEY, NOON, scored
from tests.support.waiting import wait_until
from urlsift.service.findings.days import split_by_day
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.scoring import score_requests
from urlsift.service.jobs.reviewing.judging import Judging
from urlsift.service.jobs.worker.queues import Queues
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review.reviews import Reviews
from urlsift.service.storage.redis.traffic.lease import Lease, Transaction

MONDAY, TUESDAY = "2024-05-06", "2024-05-07"
SQLI = "/item?id=1%20union%20select%20name%20from%20users--"
XSS = "/item?id=%3Cscript%3Ealert(1)%3C/script%3E"
TRAVERSAL = "/view?f=../../../etc/passwd"


class Site:
    def __init__(self, api):
        self.api = api

    def get(self, path, /, **params):
        return self.api.get(path, params=params).raise_for_status().json()

    def post(self, path, /, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def send(self, *urls, day=MONDAY, **fields):
        self.post("/score", urls=[{"url": u, "time": f"{day}T12:00:00Z", **fields} for u in urls])

    def top(self, day=MONDAY, **filters):
        # The first fold compiles kernels, which can outlast a reader's patience.
        def current():
            answer = self.get("/review/top-k", day=day, **filters)
            return answer["lag"]["requests"] == 0 and answer

        return wait_until(current)["items"]

    def urls(self, day=MONDAY, **filters):
        return [item["url"] for item in self.top(day, **filters)]

    def judge(self, url, verdict, day=MONDAY, **body):
        (finding,) = (item for item in self.top(day, verdict="any") if item["url"] == url)
        return self.post(f"/review/{finding['id']}/verdict", verdict=verdict, **body)


class Desk:
    """Takes the written-out requests of `queues.py`, with no server and no model."""

    def __init__(self, settings, client):
        keys = Keys(settings.key_prefix)
        self.reviews = Reviews(client, keys)
        self._queues = Queues(settings, client, self.reviews)
        self._begin = partial(Transaction, client, keys, Lease(client, keys))

    def arrive(self, requests, detector=None):
        batch, transaction = scored(requests, detector), self._begin()
        self.reviews.count_hits(transaction, batch)
        self._queues.fold(transaction, dict(split_by_day(batch, "UTC")), batch)
        transaction.commit()

    def retrain(self, detector):
        for day in self.reviews.days.days():
            transaction, score = (
                self._begin(),
                partial(score_requests, detector, fingerprint_key=KEY),
            )
            self._queues.rescore(transaction, day, score, "v2")
            transaction.commit()

    def findings(self, time=NOON, **filters):
        return self.reviews.of_day(time.date()).select(Query(**{"verdict": "any"} | filters)).items

    def analyst(self, name):
        return Judging(self.reviews, name)
