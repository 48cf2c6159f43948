from datetime import UTC, datetime, timedelta
from ipaddress import ip_network

import pytest

from tests.support import fortnight as site
from tests.support.queues import (
    address,
    judge,
    page,
    queue_of,
    request,
    review_of,
    scored,
    suspicious,
    word,
)
from tests.support.worker import flagged, scored_batch
from urlsift.service.findings.blocklist import block_list
from urlsift.service.findings.review.coverage import Knowledge
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.verdicts import Verdicts

ATTACKER, CRAWLER = "203.0.113.9", "198.51.100.66"
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
SECRETS = ["/.env", "/.git/config", "/id_rsa", "/dump.sql", "/web.config"]


def blocked(*requests, **options):
    return [block.address for block in block_list([review_of(list(requests))], **options)]


def test_a_payload_blocks_its_sender_whatever_it_calls_itself_and_however_it_is_answered():
    assert blocked(page("/item?id=1'--", 900, ATTACKER, user_agent=GOOGLEBOT)) == [ATTACKER]
    assert blocked(page("/", 900, ATTACKER, user_agent="Googlebot <script>")) == [ATTACKER]


def test_nobody_is_blocked_for_a_file_that_a_page_may_link_to():
    assert not blocked(
        page("/logs/access.log", 5000, CRAWLER, user_agent=GOOGLEBOT),
        page("/logs/access.log", 5000, "198.51.100.7"),
        request("/logs/access.log", "198.51.100.8", status=301, host="www.example.com"),
    )


def test_a_guess_at_a_secret_blocks():
    assert blocked(request("/.env", ATTACKER)) == [ATTACKER]
    assert blocked(page("/.env", 310, ATTACKER)) == [ATTACKER]
    catch_all = [page(path, 900, ATTACKER) for path in SECRETS[2:]]
    assert blocked(page("/", 900), *catch_all) == [ATTACKER]


def test_a_crawler_may_come_back_for_what_is_gone_but_may_not_sweep_for_secrets():
    def crawl(paths):
        return [request(path, CRAWLER, user_agent=GOOGLEBOT) for path in paths]

    assert not blocked(*crawl(["/error.log", *(f"/old/{word(n)}.php" for n in range(8))]))
    assert blocked(*crawl(SECRETS)) == [CRAWLER]


def test_a_browser_is_not_blocked_for_the_address_of_the_page_that_sent_it():
    def visit(referer):
        evidence = {"part": "referer", "name": None, "text": "'"}
        return flagged("/logo.png", client=ATTACKER, referer=referer, evidence=evidence)

    def blocks(referer):
        return block_list([Review(queue_of(scored_batch(visit(referer))).snapshot())])

    assert not blocks(b"https://forum.example.com/?q=1'%20or%201=1")
    assert blocks(b"1' or 1=1")


def test_behaviour_blocks_only_where_it_is_the_clients_own_and_surely_hostile():
    day = site.ordinary_day(2)
    for attack in (site.guess_a_password, site.guess_paths, site.walk_ids, site.seek_wordpress):
        attack(day)
    site.use_a_shell(day, ATTACKER)
    site.take_everything(day)
    spread = site.ordinary_day(3)
    site.guess_from_many(spread)
    days = [site.ordinary_day(0), site.ordinary_day(1), day, spread]
    snapshot = queue_of(*(scored(one.in_order()) for one in days)).snapshot()
    review = Review(snapshot)
    assert len(suspicious(review)) == 7
    blocks = {block.address for block in block_list([review])}
    assert blocks == {f"203.0.113.{number}" for number in (2, 3, 4, 8)}

    (shell,) = suspicious(review, kind="new-script")
    confirmed = Review(snapshot, Knowledge(Verdicts(judge(review, shell, "attack").values())))
    assert {block.address for block in block_list([confirmed])} == blocks | {ATTACKER}


def test_a_proxy_is_never_blocked():
    crowd = [page("/", 900, ATTACKER, user_agent=f"Mozilla/{word(n)}") for n in range(200)]
    assert not blocked(request("/?q='", ATTACKER), *crowd)
    assert not blocked(request("/?q='", ATTACKER), proxies=[ip_network("203.0.113.0/24")])


def test_a_proxy_that_yesterday_showed_is_not_blocked_at_midnight():
    crowd = [page("/", 900, ATTACKER, user_agent=f"Mozilla/{word(n)}") for n in range(200)]
    assert not block_list([review_of([request("/?q='", ATTACKER)]), review_of(crowd)])


@pytest.mark.parametrize(
    "client",
    [
        *("10.0.0.2", "127.0.0.1", "::1", "::ffff:192.168.0.1", "162.158.0.1", "fe80::1%$(id)"),
        *("0.0.0.0", "0.0.0.0/0", "all", "; reboot", "crawler.example.com", None),
    ],
)
def test_only_a_visitors_address_reaches_a_firewall(client):
    assert not blocked(request("/?q='", client))


def test_an_address_is_listed_once_in_any_spelling():
    clients = ["2001:DB8::1", "2001:db8:0::1", "::ffff:192.0.2.1", "192.0.2.1"]
    assert sorted(blocked(*(request("/?q='", one) for one in clients))) == [
        "192.0.2.1",
        "2001:db8::1",
    ]


def test_a_live_block_ends_a_day_after_the_last_attack():
    now = datetime.now(UTC).replace(microsecond=0)
    attacks = [
        request(url, address(number), time=now - timedelta(hours=hours))
        for url, number, hours in [("/?a='", 1, 30), ("/?a=<", 1, 2), ("/?a='", 2, 25)]
    ]
    (block,) = block_list([review_of(attacks)], live=True)
    assert (block.address, block.expires) == (address(1), now + timedelta(hours=22))
    assert block.reason == "sqli, xss (2 requests)"
    assert len(block_list([review_of(attacks)])) == 2
