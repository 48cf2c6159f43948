"""Password guessing: many POSTs to one path with one answer, from one client or from many.

A webhook and a poller do that too. So it takes a sign that the path is a login and that the answer
is a failure, which the path's other clients give, or its name.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.hashing import Mask, combine, text_ids
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.core.text import counted
from urlsift.service.findings.behaviour.counters import Counters, Records, mostly
from urlsift.service.findings.behaviour.pattern import Match, Pattern, Site, time_taken
from urlsift.service.findings.columns.distinct import matches
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.outcomes import Outcome
from urlsift.service.findings.site.baseline import Baseline
from urlsift.service.findings.site.paths import are_logins, decoded_paths
from urlsift.service.findings.site.traffic import Traffic

ATTEMPTS = 15  # in a day, at any pace. Nobody mistypes a password so often.
BURST_ATTEMPTS = 20
LIGHT_ATTEMPTS = 5  # a person sends no more
SPREAD_CLIENTS, SPREAD_ATTEMPTS = 20, 40
SPREAD_PERSISTENT = 5  # clients are enough, if each sends more than a person would

_ACCEPTED, _REDIRECTED = (200, 201, 204), (302, 303)
_DENIED = (400, 401, 422)
_BLOCKED = (403, 406, 429)  # by a firewall or a lock-out, or as an application's denial
_ONE_ANSWER = 0.7  # of a client's attempts
_PAGE_BYTES = 1000  # a form that is shown again is larger, and a receipt smaller
_FLOOD = 50  # of one form, where others send it once
_RUSH_MILLISECONDS = 3000  # between requests
_POLLING_MILLISECONDS = 2 * 3_600_000

# Programs that hold valid credentials call these all day, so only failures count there.
_AUTHENTICATION = (
    r"(?:[/_-](?:o?auth\w*|tokens?|sessions?|password|otp|mfa|2fa|verify))(?:\.\w+)?/?$"
)
_MACHINES = r"hook|callback|notif|cron|poll|heartbeat|ping|beacon|collect|track|metric|event|report"
_BROWSER = "^Mozilla/"
_ALWAYS_200 = r"/xmlrpc[^/]*$"  # the protocol reports a failure in the body

# An answer is a status and the order of magnitude of a size.
_SIZES, _SMALL_BYTES = 64, 256


def _count(counters: Counters, traffic: Traffic, _baseline: Baseline) -> None:
    # A 404 is no login, and a 301 only sends a client to the right address.
    rows = np.flatnonzero(traffic.is_post)
    rows = rows[~np.isin(traffic.statuses[rows], (0, 301, 307, 308, 404, 405, 410))]
    rows = rows[~np.asarray(traffic.scored["malicious"])[rows]]
    sizes = traffic.requests["bytes"][rows]
    answers = traffic.statuses[rows] * _SIZES + np.log2(sizes + _SMALL_BYTES).astype(np.int64)
    counters.add(traffic, rows, traffic.path_keys[rows], answers=answers, items=sizes)


def _find(counters: Counters, site: Site) -> Iterator[Match]:
    records = counters.records()
    if records["count"].sum() < ATTEMPTS:
        return
    paths = Groups(records["place"])
    records = records[(paths.sum(records["count"]) >= ATTEMPTS)[paths.of_row]]
    if len(records):
        attempts = _Attempts(records, counters, site)
        guessing = attempts.are_guessing()
        yield from attempts.of_single_clients(guessing)
        yield from attempts.spread(guessing)


class _Attempts:
    """What each client did at each path. Its arrays have an entry for each such pair."""

    def __init__(self, records: Records, counters: Counters, site: Site) -> None:
        self._records, self._site = records, site
        self._pairs = pairs = Groups(
            combine(records["place"], records["client"]), -records["count"], records["answer"]
        )
        self._usual = usual = records[pairs.first]  # the counter of the most frequent answer
        self._paths = Groups(usual["place"], usual["client"])
        self._requests = counters.first_examples(usual)
        self._statuses = records["answer"] // _SIZES
        self._alike = _are_alike(records["answer"], usual["answer"][pairs.of_row])
        self._total = pairs.sum(records["count"])
        self._repeats = pairs.sum(records["count"] * self._alike)
        self._status = usual["answer"] // _SIZES
        self._is_page = usual["bytes"] >= _PAGE_BYTES * usual["count"].astype(np.int64)
        self._is_light = self._total <= LIGHT_ATTEMPTS
        self._is_burst = (self._repeats >= BURST_ATTEMPTS) & mostly(usual, "quick")

        self._is_login = are_logins(self._requests["url"])
        self._is_authentication = self._is_login | self._named(_AUTHENTICATION)
        self._is_for_machines = self._named(_MACHINES) & ~self._is_authentication
        # An app retries a token that has expired, or waits for its user, but never in a rush.
        is_unhurried = usual["last"] - usual["first"] > _RUSH_MILLISECONDS * self._repeats
        self._awaits_token = (
            self._named(r"/tokens?/?$") & is_unhurried & (self._total > LIGHT_ATTEMPTS)
        )
        self._is_always_200 = self._named(_ALWAYS_200)
        self._has_redirects = self._at_path(self._got(_REDIRECTED)) > 0
        self._is_failing = self._failures()

        busy = self._repeats >= ATTEMPTS
        self._is_shared = np.zeros(len(usual), np.bool_)
        self._is_shared[busy] = site.are_shared(usual[busy], self._requests.filter(busy))

    def are_guessing(self) -> Mask:
        usual, light = self._usual, self._at_path(self._is_light)
        stands_out = 2 * light >= self._at_path(np.ones(len(usual), np.bool_)) - 1
        unreferred = ~mostly(usual, "referred")
        # Where the name says nothing, searches, queries and invalid orders must not count.
        is_fixed = usual["highest"] - usual["lowest"] <= usual["highest"] // 10 + _SMALL_BYTES // 4
        is_form = is_fixed & self._is_page & np.isin(self._status, (200, 422))
        is_denial = np.isin(self._status, (401, 403))
        may_mean_no = is_form | is_denial | is_fixed & np.isin(self._status, (200, 302))
        left_out = may_mean_no & self._others_succeed()

        fails_at_login = self._is_failing & (self._is_authentication | left_out)
        rushes = self._is_login | left_out | stands_out & unreferred & is_denial
        rushes |= (
            stands_out & is_form & (self._has_redirects | (light >= 5) & (self._repeats >= _FLOOD))
        )
        rushes |= is_form & unreferred & self._poses_as_browser()
        # Many logins redirect whether or not the password was right.
        floods = np.isin(self._status, _REDIRECTED) & (self._repeats >= _FLOOD)
        is_browser = matches(self._requests["user_agent"], _BROWSER)
        rushes |= floods & (stands_out & (light > 0) | unreferred & is_browser)
        rushes &= self._is_burst

        is_long = usual["last"] - usual["first"] > _POLLING_MILLISECONDS
        polls = is_long & mostly(usual, "steady") & ~self._is_login
        # Anyone can borrow a service's name, but no service keeps failing at a login.
        declared = mostly(usual, "declared")
        signs = matches(self._requests["url"], r"\?")
        may_succeed = self._is_always_200 & (signs | ~self._is_burst)
        declared &= ~(self._is_login & self._is_failing) | may_succeed
        harmless = polls | self._awaits_token | declared | self._is_for_machines | self._is_shared
        persists = (self._repeats >= ATTEMPTS) & self._has_one_answer()
        return np.asarray(persists & (fails_at_login | rushes) & ~harmless)

    def of_single_clients(self, guessing: Mask) -> Iterator[Match]:
        successes = self._successes()
        worked = self._pairs.max(successes)
        chosen = np.flatnonzero(guessing)
        for pair in chosen[np.lexsort((-self._total[chosen], ~worked[chosen]))]:
            rows = self._pairs.rows_of(pair)
            records, won = self._records[rows], successes[rows]
            reason = self._reason(pair, records[~won], records[won])
            subject = (*self._target(pair), self._requests["client"][pair])
            if won.any():
                yield Match(records[won], subject, Outcome.POSSIBLE_BREACH, reason)
            yield Match(records[~won], subject, self._failed(pair), reason)

    def spread(self, guessing: Mask) -> Iterator[Match]:
        """Find the paths at which a crowd only fails. Those who mistype get in later."""
        usual = self._usual
        failing = self._is_failing & ~guessing & ~mostly(usual, "declared") & ~self._is_for_machines
        failing &= self._repeats >= np.where(self._is_shared, 0.8, 1) * self._total
        clients, attempts = self._at_path(failing), self._at_path(failing * self._total)
        share = clients / self._at_path(~guessing).clip(1)
        crowd = (clients >= SPREAD_CLIENTS) & (share >= np.where(self._is_login, 0.3, 0.5))
        crowd |= self._at_path(failing & ~self._is_light & ~self._awaits_token) >= SPREAD_PERSISTENT
        crowd |= self._at_path((failing & self._is_shared) * self._total) >= SPREAD_ATTEMPTS

        unreferred = 2 * self._at_path(failing & mostly(usual, "referred")) < clients
        # Where nobody is ever redirected, the page that they all get may be the welcome.
        surely_fails = self._has_redirects | (self._status != 200) | self._is_always_200
        lets_some_in = self._at_path(~self._is_failing & self._got(_ACCEPTED)) > 0
        lets_some_in |= self._has_redirects
        is_login = self._is_login & surely_fails | unreferred & (
            self._is_authentication | lets_some_in
        )
        chosen = failing & crowd & (attempts >= SPREAD_ATTEMPTS) & is_login
        for path in np.unique(self._paths.of_row[chosen]):
            pairs = chosen & (self._paths.of_row == path)
            records, first = (
                self._records[pairs[self._pairs.of_row]],
                int(np.argmax(pairs * self._total)),
            )
            senders = counted(int(pairs.sum()), "client")
            if self._is_shared[first]:
                senders = "clients that the log does not tell apart"
            reason = (
                f"{records['count'].sum():,} POSTs{time_taken(records)} from {senders}, "
                f"most of them answered {self._status[first]}, as a failed login is."
            )
            yield Match(records, self._target(first), self._failed(first), reason, in_concert=True)

    def _failures(self) -> Mask:
        """Tell where a client's usual answer means no."""
        denies = self._at_path(self._got((401,))) > 0
        shown_again = self._is_page & (self._has_redirects | self._is_login & ~denies)
        refused = np.isin(self._status, _DENIED + _BLOCKED)
        return np.asarray(refused | (self._status == 200) & (shown_again | self._is_always_200))

    def _has_one_answer(self) -> Mask:
        locked_out = np.isin(self._statuses, (*_BLOCKED, 503)) & ~self._alike
        rest = self._total - self._pairs.sum(self._records["count"] * locked_out)
        return np.asarray(self._repeats >= _ONE_ANSWER * rest)

    def _others_succeed(self) -> Mask:
        """Tell where the clients that send a few end on a good answer that is not this one's."""
        records, places = self._records, self._usual["place"]
        last = Groups(
            combine(records["place"], records["client"]), -records["last"], -records["answer"]
        )
        endings = records["answer"][last.first]
        same = Groups(combine(places, endings))
        votes = same.sum(self._is_light.astype(np.int64))[same.of_row]
        winners = Groups(places, -votes, endings).first[self._paths.of_row]
        is_good = np.isin(endings[winners] // _SIZES, _ACCEPTED + _REDIRECTED)
        differs = ~_are_alike(endings[winners], self._usual["answer"])
        return np.asarray((votes[winners] >= 2) & is_good & differs)

    def _successes(self) -> Mask:
        """Tell the counters of a rare, better answer that came after the failures began."""
        records, statuses, pair = self._records, self._statuses, self._pairs.of_row
        usual, failed = self._usual[pair], self._status[pair]
        span = usual["last"] - usual["first"]
        later = (records["last"] - usual["first"]) * usual["count"] >= LIGHT_ATTEMPTS * span
        rare = ~self._alike & (10 * records["count"] <= self._repeats[pair])
        accepted = np.isin(statuses, _ACCEPTED)
        redirected = np.isin(statuses, _REDIRECTED) & np.isin(
            failed, _ACCEPTED + _DENIED + _BLOCKED
        )
        # When a lock-out ends, the form comes back with a 200, and that is no success.
        is_form = self._has_redirects[pair] | (
            records["bytes"] >= _PAGE_BYTES * records["count"].astype(np.int64)
        )
        let_in = accepted & (np.isin(failed, _DENIED) | (failed == 403) & ~is_form)
        # A size says less than a status, so it counts only if the guessing stopped at it.
        resized = accepted & np.isin(failed, _ACCEPTED) & self._is_burst[pair]
        resized &= (records["count"] == 1) & (records["first"] >= usual["last"])
        return np.asarray(rare & later & (redirected | let_in | resized))

    def _poses_as_browser(self) -> Mask:
        """Tell the clients that name a browser, and do little but post."""
        poses = self._is_burst.copy()
        if poses.any():
            requests = self._requests.filter(poses)
            posts_only = 5 * self._site.pages_served(requests) <= self._repeats[poses]
            poses[poses] = posts_only & matches(requests["user_agent"], _BROWSER)
        return poses

    def _failed(self, pair: int) -> Outcome:
        return Outcome.USUAL_PAGE if self._status[pair] in _ACCEPTED else Outcome.REFUSED

    def _reason(self, pair: int, failures: Records, successes: Records) -> str:
        counts, statuses = failures["count"], failures["answer"] // _SIZES
        status = self._status[pair]
        rest = counts[statuses != status].sum()
        others = " or ".join(map(str, np.unique(statuses[statuses != status])))
        reason = f"{counts.sum():,} POSTs{time_taken(failures)}, all answered {status}"
        if rest:
            reason += f" but {rest:,} that got {others}"
        if len(successes):
            number, better = successes["count"].sum(), successes["answer"][0] // _SIZES
            answer = better if better != status else "answer of another size"
            reason += f", then {'one' if number == 1 else f'{number} times'} {answer}"
        return f"{reason}{self._compared_with_others(pair)}."

    def _compared_with_others(self, pair: int) -> str:
        totals = self._total[self._paths.rows_of(self._paths.of_row[pair])]
        light = totals[totals <= LIGHT_ATTEMPTS]
        if len(light) == 0 or 2 * len(light) < len(totals) - 1:
            return ""
        typical = int(np.quantile(light, 0.75, method="higher"))
        return f"; most other clients send {'1 or 2' if typical <= 2 else f'up to {typical}'}"

    def _target(self, pair: int) -> tuple[object, ...]:
        path = decoded_paths(self._requests["url"][pair : pair + 1])
        return self._requests["host"][pair], text_ids(path, fold_digits=True)[0]

    def _named(self, pattern: str) -> Mask:
        urls: pa.Array = self._requests["url"].take(self._paths.first)
        return matches(decoded_paths(urls), pattern)[self._paths.of_row]

    def _got(self, statuses: tuple[int, ...]) -> Mask:
        return self._pairs.max(np.isin(self._statuses, statuses))

    def _at_path(self, values: Mask | Integers) -> Integers:
        """Sum over all the clients of each pair's path."""
        return self._paths.sum(values.astype(np.int64))[self._paths.of_row]


def _are_alike(answers: Integers, others: Integers) -> Mask:
    return np.asarray(abs(answers - others) <= 1)


PASSWORD_GUESSING = Pattern("password-guessing", _count, _find, ATTEMPTS, range(1, 2))
