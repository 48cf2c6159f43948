"""What each part of the detector contributes: python -m benchmarks.detection DATA

Each variant takes one part out and trains again, in a process and a cache of its own, because
kernels and the starter model are cached. Figures are the share of attacks caught at 0.1% false
alarms.
"""

import argparse
import multiprocessing
import os
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

FALSE_ALARMS = 0.001
SUITES = ("standard", "disguised", "noisy-labels", "flooded")
TRAINING = "urlsift.models.training"


def _unvetted(blame, alerts):
    return blame.confirmed(alerts)


def _nothing_placed(examples, kinds, seed):
    from urlsift.models.text.fitting.placements import as_written

    return as_written([], kinds)


def _starter_alone(starter, *_):
    return starter, {}


VARIANTS = {
    "the whole detector": {},
    "only one layer decoded": {"urlsift.featurizer.parsing.decoding.MAX_LAYERS": 1},
    "no windows": {
        "urlsift.models.text.windows._LONGEST_WHOLE": 10**6,
        "urlsift.models.text.windows._WINDOW_SIZES": (10**6, 10**6),
    },
    "no classes of words": {"tomllib.loads": lambda text: {"unused": "unused"}},
    "examples not placed in other text": {f"{TRAINING}.fit.as_placed": _nothing_placed},
    "no site traffic or labels": {f"{TRAINING}.fit._fit_to_site": _starter_alone},
    "labels not vetted": {f"{TRAINING}.labels.Blame.vetted": _unvetted},
    "all traffic taken as normal": {
        f"{TRAINING}.attack_fit._share_of_normals": lambda margins: 1.0,
        f"{TRAINING}.attack_fit._ALPHA": 1.0,
    },
    "no potential anomalies": {f"{TRAINING}.attack_fit._ALPHA": 1.0},
    "no isolation score": {f"{TRAINING}.attack_fit._THETA": 0.0},
}


def recalls(data, variant):
    with tempfile.TemporaryDirectory() as cache:
        os.environ["URLSIFT_CACHE_DIR"] = cache
        if all(name.startswith(TRAINING) for name in VARIANTS[variant]):
            shutil.copytree(data.kernels, Path(cache, "kernels"))
        for name, value in VARIANTS[variant].items():
            patch(name, value).start()
        return [_recall(data.suites / suite) for suite in SUITES]


def _recall(suite):
    from urlsift.models.training import Labels, fit_detector, summarize_traffic
    from urlsift.service.logs import ReadOptions, Tally, read_attacks, read_labelled, read_requests
    from urlsift.service.reports.evaluation.ranking import Ranking

    summary = summarize_traffic(read_requests([suite / "traffic.txt.gz"], ReadOptions(), Tally()))
    alerts = read_attacks([suite / "attacks.txt.gz"], ReadOptions(), Tally())
    test = read_labelled(suite / "test.tsv.gz", Tally())
    scores = fit_detector(summary, Labels(alerts=alerts)).score(test["url"])
    return Ranking(scores.score, np.asarray(test["attack"])).recall_at(FALSE_ALARMS)


def main():
    from urlsift.featurizer.kernels.cache import cache_folder

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds suites/")
    suites = parser.parse_args().data / "suites"
    folders = argparse.Namespace(suites=suites, kernels=cache_folder() / "kernels")
    print(f"| | {' | '.join(SUITES)} |\n|---|{'--:|' * len(SUITES)}")
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=fresh, max_tasks_per_child=1) as pool:
        for name, row in zip(VARIANTS, pool.map(partial(recalls, folders), VARIANTS), strict=True):
            print(f"| {name} | {' | '.join(f'{recall:.3f}' for recall in row)} |", flush=True)


if __name__ == "__main__":
    main()
