"""What each part of the detector contributes: python -m benchmarks.detection DATA [VARIANT ...]

Each variant takes one part out and trains again, in a process of its own. Figures are the share
of attacks caught at 0.1% false alarms, on the odd rows of each test: the even ones were tuned on.
"""

import argparse
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

FALSE_ALARMS = 0.001
# The suite to train on, and the one to test on.
COLUMNS = {
    name: (name, name) for name in ("standard", "disguised", "noisy-labels", "apps", "subtle")
} | {"subtle after a flood": ("flooded", "subtle")}
SITE, TRAINING = "urlsift.models.site.fitting", "urlsift.models.training"


def _no_statistics(offsets, data):
    return np.zeros((len(offsets) - 1, 8), np.int64)


def _worst_fields(blame, labelled):
    worst = labelled.fields.highest_of_each_row(labelled.margins)
    return worst[worst >= 0]


NO_ROUTINES = {f"{SITE}.earning.Witnesses.earned": lambda witnesses: []}
SITE_VARIANTS = {
    "the whole detector": {},
    "no key groups": {f"{SITE}.usual.MOST_GROUPS": 0, **NO_ROUTINES},
    "no routines": NO_ROUTINES,
    "no 8 statistics": {"urlsift.featurizer.features.shapes.character_statistics": _no_statistics},
    "no first stage of ADOA": {
        f"{SITE}.weights._share_of_normals": lambda margins: 1.0,
        f"{SITE}.weights._ALPHA": 1.0,
    },
    "no isolation score": {f"{SITE}.weights._THETA": 0.0},
    "labels not vetted": {f"{TRAINING}.labels.Blame.guilty": _worst_fields},
}
# This changes a kernel and the starter, and so needs a cache of their own.
TEXT_VARIANTS = {
    "no windows": {
        "urlsift.models.text.windows._LONGEST_WHOLE": 10**6,
        "urlsift.models.text.windows._WINDOW_SIZES": (10**6, 10**6),
    },
}
VARIANTS = SITE_VARIANTS | TEXT_VARIANTS


def recalls(suites, variant):
    with tempfile.TemporaryDirectory() as cache:
        if variant in TEXT_VARIANTS:
            os.environ["URLSIFT_CACHE_DIR"] = cache
            patch("urlsift.models.detector.starter.SHIPPED", Path(cache, "none")).start()
        for name, value in VARIANTS[variant].items():
            patch(name, value).start()
        return [_recall(suites / train, suites / test) for train, test in COLUMNS.values()]


def _recall(train, test):
    from urlsift.models.training import Labels, fit_detector, summarize_traffic
    from urlsift.service.logs import ReadOptions, Tally, read_attacks, read_labelled, read_requests
    from urlsift.service.reports.evaluation.ranking import Ranking

    summary = summarize_traffic(read_requests([train / "traffic.txt.gz"], ReadOptions(), Tally()))
    known_attacks = read_attacks([train / "attacks.txt.gz"], ReadOptions(), Tally())
    rows = read_labelled(test / "test.tsv.gz", Tally())[1::2]
    scores = fit_detector(summary, Labels(alerts=known_attacks)).score(rows["url"])
    return Ranking(scores.score, np.asarray(rows["attack"])).recall_at(FALSE_ALARMS)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds suites/")
    parser.add_argument("variants", nargs="*", default=list(VARIANTS), help=", ".join(VARIANTS))
    given = parser.parse_args()
    print(f"| | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, mp_context=fresh, max_tasks_per_child=1) as pool:
        rows = pool.map(partial(recalls, given.data / "suites"), given.variants)
        for name, row in zip(given.variants, rows, strict=True):
            print(f"| {name} | {' | '.join(f'{recall:.3f}' for recall in row)} |", flush=True)


if __name__ == "__main__":
    main()
