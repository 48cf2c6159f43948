"""`Detector.score` beside its peers, in two threads, and on the worst URLs that can be sent."""

import base64
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from benchmarks import peers
from benchmarks.inputs import suite_urls, write_lines
from benchmarks.measuring import URLSIFT, cpu_seconds, report, run
from urlsift.featurizer import MAX_URL_BYTES
from urlsift.models import Detector

TARGETS = {"CRS": 500, "libinjection in C": 1, "scikit-learn baseline": 40}


def _nested_base64(size):
    text = b"<b>x</b> " * (size // 100)
    while len(text) * 4 // 3 < size:
        text = base64.b64encode(text)
    return text.decode()


WORST = {
    "thousands of parameters": lambda size: "a=;&" * (size // 4),
    "a symbol for every byte": lambda size: "q=" + "<'(;" * (size // 4),
    "nested percent-encoding": lambda size: "q=" + "%2525252525253c" * (size // 15),
    "nested base64": lambda size: "q=" + quote(_nested_base64(size)),
    "tiny JSON strings": lambda size: "q=[" + '"<>",' * (size // 5) + "0]",
    "unfinished escapes": lambda size: "q=" + "\\u{000&#x" * (size // 9),
}


def measure(data, peer_folder, scratch):
    suite, urls = data / "suites/standard", suite_urls(data)
    traffic, attacks = suite / "traffic.txt.gz", suite / "attacks.txt.gz"
    run(*URLSIFT, "train", traffic, "--attacks", attacks, "--out", scratch / "model.npz")
    detector = Detector.load(scratch / "model.npz")
    seconds = cpu_seconds(lambda: detector.score(urls))
    report("Detector.score, a list of URLs", f"{len(urls) / seconds:,.0f} URLs/s")
    with_novelty = cpu_seconds(lambda: detector.score(urls).novelty)
    report("  with novelty", f"{len(urls) / with_novelty:,.0f} URLs/s")
    speedup = _wall_seconds(detector, urls, threads=1) / _wall_seconds(detector, urls, threads=2)
    report("  in two threads", f"{speedup:.2f}x one thread", "1.7")
    single = cpu_seconds(lambda: [detector.score([url]) for url in urls[:1000]]) / 1000
    report("Detector.score, one URL a call", f"{single * 1e6:.0f} µs")

    urls_file = write_lines(scratch / "urls.txt", urls)
    peers.train_baseline(peer_folder, traffic, attacks, scratch / "baseline")
    rates = [
        peers.crs_rate(peer_folder, urls_file),
        peers.libinjection_rate(peer_folder, urls_file, scratch),
        peers.baseline_rate(peer_folder, scratch / "baseline", urls_file),
    ]
    for (name, target), rate in zip(TARGETS.items(), rates, strict=True):
        report(
            f"  against {name}, {rate:,.0f} URLs/s", f"{len(urls) / seconds / rate:.2f}x", target
        )

    usual = seconds / sum(map(len, urls))
    for name, build in WORST.items():
        costs = [_cost_per_byte(detector, build, MAX_URL_BYTES // part) / usual for part in (4, 1)]
        figure = "{:.1f}x the usual cost per byte at 16 KB, {:.1f}x at 64 KB".format(*costs)
        report(f"worst URL: {name}", figure, "20")


def _wall_seconds(detector, urls, threads):
    started = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(detector.score, [urls] * 20))
    return time.perf_counter() - started


def _cost_per_byte(detector, build, size):
    url = f"/?{build(size)}"[:size]
    return cpu_seconds(lambda: detector.score([url]), repeats=9) / len(url)
