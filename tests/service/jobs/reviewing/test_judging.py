"""Several analysts and arriving traffic, on a real Redis."""

import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support import fortnight
from tests.support.queues import MARKS, NOON, TOMORROW, MarkDetector, page, request, word
from tests.support.reviewing import Desk
from urlsift.service.findings.rules import Rule
from urlsift.service.findings.rules.suggesting import conditions_like
from urlsift.service.jobs.reviewing.judging import Judging

DAYS = (NOON, TOMORROW, TOMORROW + timedelta(days=1))


@pytest.fixture
def desk(settings, redis_client):
    return Desk(settings, redis_client)


def give(desk, name, finding, label, note=None):
    return desk.analyst(name).give([finding["id"]], label, note, {}).verdicts[0]


def taught(desk):
    rows = desk.reviews.verdicts.training_requests().to_pylist()
    return [(row["url"], row["host"], row["verdict"]) for row in rows]


def test_alike_sweeps_keep_their_own_notes_and_clear_takes_only_one(desk):
    clients = [f"192.0.2.{n}" for n in range(5)]
    desk.arrive([request(f"/{word(n)}/upload.php", one) for n in range(5) for one in clients])
    for finding in desk.findings():
        give(desk, "ann", finding, "attack", finding["client_samples"][0])
    desk.analyst("ann").clear([desk.findings(client=clients[0])[0]["id"]], {})
    notes = {f["client_samples"][0]: f["review"] and f["review"]["note"] for f in desk.findings()}
    assert notes == {client: client for client in clients} | {clients[0]: None}


def test_a_payload_that_joined_after_the_analyst_looked_is_not_judged(desk):
    desk.arrive([request(f"/?q={word(n)}'") for n in range(6)])
    (seen,) = desk.findings()
    desk.arrive([request("/?q=<")])
    done = desk.analyst("ann").give([seen["id"]], "benign", None, {seen["id"]: seen["revision"]})
    assert (done.verdicts, [one["count"] for one in done.stale]) == ([], [7])


def test_of_analysts_who_judge_one_finding_at_once_one_wins_and_the_rest_are_told(desk):
    desk.arrive([request("/?q='")])
    (seen,) = desk.findings()

    def judge(name):
        return desk.analyst(name).give([seen["id"]], "attack", name, {seen["id"]: seen["revision"]})

    with ThreadPoolExecutor(4) as analysts:
        answers = list(analysts.map(judge, "abcdefgh"))
    assert Counter((len(one.verdicts), len(one.stale)) for one in answers) == {(1, 0): 1, (0, 1): 7}


def test_only_an_admin_withdraws_the_verdict_of_another(desk):
    desk.arrive([request("/?q='")])
    verdict = give(desk, "ann", desk.findings()[0], "attack")
    bob = desk.analyst("bob")
    assert bob.clear([verdict.id], {}).refused == bob.undo([verdict.entry]).refused == [verdict.id]
    Judging(desk.reviews, "root", is_admin=True).clear([verdict.id], {})
    assert desk.findings()[0]["verdict"] is None
    assert bob.restore([verdict.entry]).refused == [verdict.id]


def test_retraining_keeps_a_judged_finding_and_drops_the_others(desk):
    desk.arrive([request("/?q=o'neil"), request("/?r=d'arc", "192.0.2.2")])
    verdict = give(desk, "ann", desk.findings(text="neil")[0], "benign")
    desk.retrain(MarkDetector({b"<": "xss"}))
    assert [(f["id"], f["verdict"]) for f in desk.findings(suspicious=True)] == [
        (verdict.id, "benign")
    ]


def test_precision_leaves_out_verdicts_on_what_was_not_flagged(desk):
    desk.arrive([request(f"/?q={word(n)}'", f"192.0.2.{n}") for n in range(6)])
    desk.arrive([page(f"/{word(n)}", 500) for n in range(4)])
    for number, finding in enumerate(desk.findings()):
        give(desk, "ann", finding, "attack" if number < 5 else "benign")
    [figures] = desk.reviews.verdicts.figures_of([NOON.date()])
    assert figures == {"attack": 5, "benign": 5, "reviewed": 6, "precision": 5 / 6}


def test_training_gets_each_request_under_the_verdict_that_counts(desk):
    desk.arrive([request("/?q=1'", host="shop", time=time) for time in DAYS])
    give(desk, "ann", desk.findings()[0], "benign")
    assert taught(desk) == [(b"/?q=1'", "shop", "benign")]
    newer = give(desk, "bob", desk.findings(TOMORROW)[0], "attack")
    assert taught(desk) == [(b"/?q=1'", "shop", "attack")]
    assert desk.findings(DAYS[2])[0]["covered_by"] == newer.id
    desk.analyst("bob").undo([newer.entry])
    assert taught(desk) == [(b"/?q=1'", "shop", "benign")]
    desk.analyst("bob").clear([newer.id], {})
    assert taught(desk) == []
    assert [desk.findings(time)[0]["verdict"] for time in DAYS] == ["benign", None, None]


def test_a_benign_campaign_teaches_nothing_and_unteaches_nothing(desk):
    desk.arrive([request("/?q=a'", "192.0.2.9")])
    give(desk, "ann", desk.findings()[0], "attack")
    desk.arrive([request(f"/?q={word(n)}'") for n in range(6)])
    give(desk, "ann", desk.findings(type="campaign")[0], "benign")
    assert taught(desk) == [(b"/?q=a'", None, "attack")]


def test_benign_guessing_hides_that_client_until_a_guess_works(desk):
    def guessing(number, *attacks):
        day = fortnight.ordinary_day(number)
        for attack, client in attacks:
            attack(day, client)
        desk.arrive(day.in_order())
        listed = desk.findings(day.requests[0]["time"], kind="password-guessing", verdict=None)
        return {finding["client_samples"][0]: finding for finding in listed}

    ours, theirs = ((fortnight.guess_passwords, f"203.0.113.{n}") for n in (1, 2))
    guessing(0), guessing(1)
    verdict = give(desk, "ann", guessing(2, ours)["203.0.113.1"], "benign")
    assert list(guessing(3, ours, theirs)) == ["203.0.113.2"]
    (breach,) = guessing(4, (fortnight.guess_a_password, "203.0.113.1")).values()
    assert (breach["reopened"]["entry"], taught(desk)) == (verdict.entry, [])

    desk.reviews.rules.add(Rule(reason="ours", **conditions_like(breach, [])))
    assert guessing(5, ours) == guessing(6, ours) == {}
    assert [rule.hits for rule in desk.reviews.rules.newest_first()] == [800]


class Team:
    """Acts at random, and keeps its own account of every verdict."""

    def __init__(self, desk, seed):
        self.desk, self.random = desk, random.Random(seed)
        self.detector = MarkDetector()
        self.given = defaultdict(list)  # by finding id: (entry, analyst, label, note)
        self.withdrawn = set()
        self.screens = {name: [] for name in ("ann", "bob", "cy")}

    def traffic(self, _name):
        choice = self.random.choice
        urls = [f"/?q={word(n)}{mark}" for n in range(4) for mark in "'<"]
        urls += ["/.env", "/about", *(f"/{word(n)}.php" for n in range(6))]
        time, client = choice(DAYS), f"192.0.2.{choice(range(4))}"
        burst = range(choice([1, 2, 8]))
        requests = [
            request(choice(urls), client, choice([404] * 5 + [500]), time=time) for _ in burst
        ]
        self.desk.arrive(requests, self.detector)

    def retrain(self, _name):
        self.detector = MarkDetector(dict(self.random.sample(sorted(MARKS.items()), 2)))
        self.desk.retrain(self.detector)

    def look(self, name):
        self.screens[name] = self.desk.findings(self.random.choice(DAYS))

    def judge(self, name):
        if not self.screens[name]:
            return self.look(name)
        seen, label = (
            self.random.choice(self.screens[name]),
            self.random.choice(["attack", "benign"]),
        )
        note = self.random.choice([None, f"note {self.random.random()}"])
        before = self.in_force(seen["id"])
        done = self.desk.analyst(name).give(
            [seen["id"]], label, note, {seen["id"]: seen["revision"]}
        )
        for verdict in done.verdicts:
            if before:  # nobody overrules a verdict that was not on their screen
                assert (seen["review"] or seen["reopened"])["entry"] == before[0]
            self.given[seen["id"]].append(
                (verdict.entry, name, label, note or (before and before[3]))
            )
        return None

    def undo(self, name):
        if entries := [one for history in self.given.values() for one in history]:
            entry, owner, *_ = self.random.choice(entries)
            self.desk.analyst(name).undo([entry])
            self.withdrawn |= {entry} if owner == name else set()

    def in_force(self, finding_id):
        standing = [one for one in self.given.get(finding_id, []) if one[0] not in self.withdrawn]
        return standing[-1] if standing else None

    def check(self):
        store = self.desk.reviews.verdicts
        for name, history in store.histories(self.given).items():
            assert [(v.entry, v.by, v.verdict, v.note) for v in history] == self.given[name]
        judged = {name for name in self.given if self.in_force(name)}
        assert {verdict.id for verdict in store.newest_first(None, offset=0, limit=999)} == judged

        for finding in (finding for time in DAYS for finding in self.desk.findings(time)):
            shown = finding["review"] or finding["reopened"]
            if self.in_force(finding["id"]):
                assert (shown["finding"], finding["covered_by"]) == (finding["id"], None)
            elif finding["verdict"]:
                assert finding["covered_by"] == shown["finding"] != finding["id"]
            if shown:
                said = tuple(shown[field] for field in ("entry", "by", "verdict", "note"))
                assert said == self.in_force(shown["finding"])

    def judged_and_listed(self):
        listed = (finding["id"] for time in DAYS for finding in self.desk.findings(time))
        return {name for name in listed if self.in_force(name)}


@pytest.mark.parametrize("seed", range(3))
def test_no_verdict_or_note_is_lost_and_none_shows_without_its_source(desk, seed):
    team = Team(desk, seed)
    weights = {team.traffic: 4, team.look: 3, team.judge: 6, team.undo: 3, team.retrain: 1}
    for act in team.random.choices(list(weights), list(weights.values()), k=90):
        before = team.judged_and_listed()
        act(team.random.choice(list(team.screens)))
        team.check()
        assert act == team.undo or before <= team.judged_and_listed()
    assert len(team.given) >= 5


def test_a_day_is_ranked_again_for_an_earlier_days_traffic_but_not_for_a_later_ones(desk):
    desk.arrive([request("/?q=1'", time=TOMORROW)])
    review = desk.reviews.of_day(TOMORROW.date())
    desk.arrive([request("/?q=2'", time=DAYS[2])])
    assert desk.reviews.of_day(TOMORROW.date()) is review
    assert desk.findings(TOMORROW)[0]["new"]
    desk.arrive([request("/?q=3'")])
    assert not desk.findings(TOMORROW)[0]["new"]
