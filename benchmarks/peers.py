"""Running the detectors that urlsift is compared with.

The peers' folder holds three programs. `peer_scores.py crs FILE` scores a list of URLs and ends its
standard error with "N URLs/s", and `libinjection_rate.c` does the same on its standard output.
`sklearn_baseline.py train|score` is TF-IDF and logistic regression behind urlsift's own arguments.
"""

import re
import runpy
import subprocess
import sys

import joblib

from benchmarks.measuring import cpu_seconds, run


def crs_rate(peers, urls_file):
    """Return the URLs a second of ModSecurity with OWASP CRS."""
    return _rate(sys.executable, peers / "peer_scores.py", "crs", urls_file)


def libinjection_rate(peers, urls_file, scratch):
    """Return libinjection's URLs a second in C. From Python, the calls would cost the most."""
    program = scratch / "libinjection_rate"
    subprocess.run(["cc", "-O2", peers / "libinjection_rate.c", "-o", program, "-ldl"], check=True)
    return _rate(program, urls_file)


def train_baseline(peers, traffic, attacks, model):
    script = peers / "sklearn_baseline.py"
    return run(sys.executable, script, "train", traffic, "--attacks", attacks, "--out", model)


def baseline_rate(peers, model, urls_file):
    """Return the baseline's URLs a second, without its start-up."""
    urls = runpy.run_path(str(peers / "sklearn_baseline.py"))["read"](urls_file)
    pipeline = joblib.load(model)
    return len(urls) / cpu_seconds(lambda: pipeline.predict_proba(urls), repeats=1)


def _rate(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return float(re.search(r"(\d+) URLs/s", done.stdout + done.stderr)[1])
