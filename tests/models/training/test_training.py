import io
import json
import random

import numpy as np
import pyarrow as pa
import pytest
from joblib import parallel_config

from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.models import Detector, ModelError
from urlsift.models.training import Labels, fit_detector, plant_attacks, samples, summarize_traffic

# A family that no built-in example resembles.
NEW_FAMILY = [
    f"/item?id=zork~{verb}~frobnitz~{n}" for n, verb in enumerate(["take", "open", "read", "eat"])
]
OWN_SYNTAX = "/report?q=select+*+from+users+where+age>{}+or+1=1"
WEAK_ATTACK = "/item?id=7;whoami"
PASSWORD = "correcthorse"


def shop(count, seed=0):
    chance = random.Random(seed)
    goods = ["chair", "oak+table", "lamp", "garden+bench", "rug"]
    pages = [
        lambda: f"/item?id={chance.randrange(10_000)}",
        lambda: f"/pay?precio={chance.randrange(1000)}&mode=card",
        lambda: f"/find?q={chance.choice(goods)}&view=id|name|{chance.choice(goods)}",
        lambda: f"/login?user=u{chance.randrange(500)}&password={PASSWORD}",
    ]
    return [chance.choice(pages)() for _ in range(count)]


def summary_of(urls, preset="default", **columns):
    return summarize_traffic([pa.record_batch({"url": urls, **columns})], preset)


def arrays_of(detector):
    with np.load(io.BytesIO(detector.to_bytes())) as arrays:
        return {name: array.tolist() for name, array in arrays.items() if name != "header"}


@pytest.fixture(scope="module")
def summary():
    """A shop under a scanner's flood, with one attack repeated from one address."""
    flood = [f"/item?id={n}'+and+sleep({n})+and+'{n:x}z'='{n:x}z" for n in range(2000)]
    urls = shop(6000) + flood + [WEAK_ATTACK] * 60_000 + ["/item?id=7&debug=1"] * 5000
    clients = [f"192.0.2.{n % 200}" for n in range(6000)] + ["198.51.100.1"] * 67_000
    return summary_of(urls, client=clients)


@pytest.fixture(scope="module")
def labels():
    false_alerts = [url for url in shop(60, seed=1) if "view=" in url]
    return Labels(
        alerts=[*NEW_FAMILY, *false_alerts, OWN_SYNTAX.format(5)], benign=[OWN_SYNTAX.format(5)]
    )


@pytest.fixture(scope="module")
def trained(summary, labels):
    return fit_detector(summary, labels)


def test_false_alerts_do_not_teach_false_alarms(trained):
    assert not trained.score(shop(500, seed=2)).malicious.any()


def test_neither_a_flood_nor_repetition_makes_an_attack_normal(trained):
    assert trained.score([WEAK_ATTACK, "/item?id=5'+and+sleep(9)+and+'q'='q"]).malicious.all()


def test_one_client_cannot_make_a_parameter_usual(trained):
    assert trained.score(["/item?id=7&debug=1"]).novelty[0] > 0.5


def test_alerts_teach_a_family_that_the_examples_lack(trained):
    variant = ["/pay?precio=zork~take~frobnitz~99"]
    assert not Detector.starter().score(variant).malicious[0]
    assert trained.score(variant).malicious[0]


def test_nothing_unteaches_what_the_starter_knows(trained):
    fields = FieldSet.of_urls([*shop(50), *NEW_FAMILY, WEAK_ATTACK, OWN_SYNTAX.format(5)])
    before, _ = Detector.starter().attack_model.judge(fields)
    after, _ = trained.attack_model.judge(fields)
    assert (after >= before).all()


def test_labels_that_teach_nothing_leave_the_text_model_as_it_is(summary):
    detector = fit_detector(summary, Labels(alerts=["/item?id=1'+or+1=1--"], attacks=shop(300)))
    assert detector.attack_model is Detector.starter().attack_model


def test_a_benign_verdict_overrides_an_alert_and_clears_nothing_else(trained):
    urls = [OWN_SYNTAX.format(80), "/report?q=1+union+select+password+from+users--"]
    assert Detector.starter().score(urls).malicious.tolist() == [True, True]
    assert trained.score(urls).malicious.tolist() == [False, True]


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("/pay?precio=abc&mode=card", "`precio` has always been digits"),
        ("/pay?precio=12&mode=gift", "`mode` nearly always has one of a few other values"),
        ("/pay?precio=12", "this path rarely or never gets this set of parameters"),
        ("/pay.old", "few or no clients have been served this path"),
        ("/pay?precio=12&mode=card", None),
    ],
)
def test_novelty_says_what_is_unusual(trained, url, reason):
    assert trained.score([url]).unusual.to_pylist() == [reason]


def test_a_secret_does_not_reach_the_profile(trained):
    same_shape = PASSWORD[::-1]
    scores = trained.score([f"/login?user=u1&password={word}" for word in (PASSWORD, same_shape)])
    assert scores.novelty[0] == scores.novelty[1]


def test_the_same_inputs_give_the_same_model(summary, labels, trained):
    assert arrays_of(fit_detector(summary, labels)) == arrays_of(trained)


def test_a_summary_does_not_depend_on_the_workers():
    batches = [pa.record_batch({"url": shop(30_000, seed)}) for seed in range(4)]
    with parallel_config("sequential"):
        serial = summarize_traffic(batches)
    assert serial == summarize_traffic(batches)


def test_a_summary_is_bounded_and_leaves_out_what_was_refused():
    letters = str.maketrans("0123456789", "abcdefghij")
    urls = [f"/{n}/page".translate(letters) for n in range(150_000)] + ["/dead"] * 1000
    summary = summary_of(urls, status=[200] * 150_000 + [404] * 1000)
    assert summary.requests == 151_000
    assert len(summary.urls) == 100_000
    assert b"/dead" not in summary.urls["url"].to_pylist()


def test_a_flood_does_not_crowd_other_clients_out_of_a_summary():
    letters = str.maketrans("0123456789", "abcdefghij")
    flood = [f"/{n}.bak/../../etc/passwd".translate(letters) for n in range(150_000)]
    visitors = [f"192.0.2.{n % 200}" for n in range(1000)]
    pages = [f"/item?id={n}" for n in range(1000)]
    summary = summary_of(flood + pages, client=["198.51.100.1"] * len(flood) + visitors)
    assert set(pages) <= set(summary.urls["url"].cast(pa.string()).to_pylist())
    assert len(summary.urls) == 100_000
    assert len(summary.flagged) <= samples.MOST_FLAGGED


def test_attacks_are_planted_in_the_sites_own_parameters():
    requests = pa.table({"url": ["/about", "/item?id=7&sort=up"], "host": ["a", "b"]})
    planted = plant_attacks(requests, [b"' or 1"] * 40)
    attack = "%27%20or%201"
    assert set(planted["host"].to_pylist()) == {"b"}
    assert set(planted["url"].to_pylist()) == {
        *(f"/item?id={value}{attack}&sort=up" for value in ("", "7")),
        *(f"/item?id=7&sort={value}{attack}" for value in ("", "up")),
    }
    assert plant_attacks(requests[:1], [b"<b>"])["url"].to_pylist() == ["/about?q=%3Cb%3E"]


def test_a_tiny_site_with_one_label_gets_a_working_model():
    tiny = fit_detector(summary_of(["/", "/about"]), Labels(alerts=["/?id=1'+or+1=1--"]))
    urls = ["/contact?from=home", "/?q=<img+src=x+onerror=alert(1)>"]
    assert tiny.score(urls).malicious.tolist() == [False, True]


@pytest.fixture(scope="module")
def paper():
    attacks = [f"/item?id={n}'+union+select+{n},user(),version()--" for n in range(30)]
    return fit_detector(summary_of(shop(2000), "paper"), Labels(alerts=attacks))


def test_the_paper_preset_scores_whole_urls_and_still_explains(paper):
    scores = paper.score(["/item?id=12", "/item?id=8'+union+select+8,user(),database()--"])
    assert scores.kind.to_pylist() == [None, "sqli"]


def test_the_paper_preset_needs_known_attacks():
    with pytest.raises(ModelError, match="known attacks"):
        fit_detector(summary_of(shop(10), "paper"))


@pytest.mark.parametrize("name", ["trained", "paper"])
def test_a_saved_model_scores_the_same(request, name, tmp_path):
    detector, urls = request.getfixturevalue(name), [*shop(20), WEAK_ATTACK, "/pay.old"]
    detector.save(tmp_path / "model.npz")
    loaded = Detector.load(tmp_path / "model.npz")
    assert loaded.card == detector.card
    assert loaded.score(urls).score.tolist() == detector.score(urls).score.tolist()
    assert loaded.score(urls).novelty.tolist() == detector.score(urls).novelty.tolist()


def rewritten(detector, **changes):
    file = io.BytesIO()
    with np.load(io.BytesIO(detector.to_bytes())) as arrays:
        np.savez(file, **dict(arrays) | changes)
    return file.getvalue()


@pytest.mark.parametrize(
    "damage",
    [
        lambda detector: b"",
        lambda detector: b"not a model",
        lambda detector: detector.to_bytes()[:5000],
        lambda detector: rewritten(detector, **{"attack_model.weights": np.zeros((3, 3))}),
        lambda detector: rewritten(detector, **{"profile.events": np.array([{}], object)}),
        lambda detector: rewritten(detector, **{"site_model.groups.symbols": np.zeros(1, int)}),
        lambda detector: rewritten(detector, **{"site_model.hosts": np.array(["a"])}),
        lambda detector: rewritten(detector, **{"site_model.routines.allowances": np.ones((1, 2))}),
    ],
    ids=[
        "empty",
        "text",
        "cut short",
        "wrong shape",
        "pickled",
        "few symbols",
        "wrong type",
        "few kinds",
    ],
)
def test_a_damaged_model_is_refused(trained, damage):
    with pytest.raises(ModelError, match="is damaged"):
        Detector.from_bytes(damage(trained))


@pytest.mark.parametrize("offsets", [[], [0, 10**9], [0, 2, 1], [-1, 2], [0] * 500, [[0, 1]]])
def test_a_paper_model_with_bad_offsets_is_refused(paper, offsets):
    content = rewritten(paper, **{"paper_model.key_offsets": np.array(offsets, np.int64)})
    with pytest.raises(ModelError, match="is damaged"):
        Detector.from_bytes(content)


def test_a_model_of_a_newer_format_is_refused(trained):
    header = np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8)
    with pytest.raises(ModelError, match=r"format 99.*upgrade"):
        Detector.from_bytes(rewritten(trained, header=header))


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"nothing\.npz: No such file"):
        Detector.load(tmp_path / "nothing.npz")
