"""Running the detectors that urlsift is compared with.

The peers' folder holds two scripts. `peer_scores.py crs|libinjection FILE` scores a list of URLs
and ends its standard error with "N URLs/s". `sklearn_baseline.py train|score` is TF-IDF and
logistic regression behind urlsift's own arguments.
"""

import re
import runpy
import subprocess
import sys

import joblib

from benchmarks.measuring import cpu_seconds, run


def rule_system_rate(peers, name, urls_file):
    """Return the URLs a second of ModSecurity with OWASP CRS, or of libinjection."""
    command = [sys.executable, peers / "peer_scores.py", name, urls_file]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return float(re.search(r"(\d+) URLs/s", done.stderr)[1])


def train_baseline(peers, traffic, attacks, model):
    script = peers / "sklearn_baseline.py"
    return run(sys.executable, script, "train", traffic, "--attacks", attacks, "--out", model)


def baseline_rate(peers, model, urls_file):
    """Return the baseline's URLs a second, without its start-up."""
    urls = runpy.run_path(str(peers / "sklearn_baseline.py"))["read"](urls_file)
    pipeline = joblib.load(model)
    return len(urls) / cpu_seconds(lambda: pipeline.predict_proba(urls), repeats=1)
