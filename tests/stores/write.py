"""Writes a small copy of every store, and what the service answered about them.

Run it with the Python of an installed release, and commit the folder: `python write.py FOLDER`.
The trained model's file is swapped for one of a few examples, which is small enough for git.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil
import pyarrow as pa
import redis

from urlsift.models import Detector
from urlsift.models.examples import load_examples
from urlsift.models.training import fit_detector, summarize_traffic

TOKEN = "stored-admin-token"
DAYS = ("2026-03-02", "2026-03-03")
HOSTILE = [
    ("198.51.100.1", "/item?id=7%27%20union%20select%20name%20from%20users--", 500, 300),
    ("198.51.100.2", "/search?q=%3Cscript%3Ealert(1)%3C/script%3E", 200, 5120),
    ("198.51.100.3", "/.env", 200, 730),
    *(("198.51.100.4", f"/get?f={'../' * n}etc/passwd", 404, 150) for n in range(2, 14)),
    *(("198.51.100.5", f"/{name}/setup.php", 404, 150) for name in "abcdefghijklmnopqrstuvwxyz"),
]
URLS = ["/item?id=7", "/search?q=oak+desk", "/never/seen?x=y", *(row[1] for row in HOSTILE[:4])]


def log_lines(day):
    rng = random.Random(day)
    visits = [
        (f"192.0.2.{rng.randrange(50)}", f"/item?id={rng.randrange(60)}", 200, 5120)
        for _ in range(150)
    ]
    stamp = time.strftime("%d/%b/%Y", time.strptime(day, "%Y-%m-%d"))
    for minute, (client, url, status, size) in enumerate(visits + HOSTILE):
        moment = f"{stamp}:{10 + minute // 60}:{minute % 60:02}:00 +0000"
        yield f'{client} - - [{moment}] "GET {url} HTTP/1.1" {status} {size} "-" "demo/1.0"\n'


def write_model(folder):
    traffic = [pa.record_batch({"url": [line.split()[6] for line in log_lines(DAYS[0])]})]
    fit_detector(summarize_traffic(traffic), examples=load_examples()[::100]).save(folder / "model")
    scores = Detector.load(folder / "model").score(URLS)
    return {"urls": URLS, "score": scores.score.tolist(), "novelty": scores.novelty.tolist()}


def fill(api, urlsift, folder, server, store):
    (folder / "access.log").write_text("".join(line for day in DAYS for line in log_lines(day)))
    urlsift("send", folder / "access.log")
    api.post("/attacks", json={"urls": [HOSTILE[0][1]]}).raise_for_status()
    analyst = api.post("/tokens", json={"name": "analyst", "role": "analyst"}).json()
    for finding in api.get("/review/top-k", params={"day": DAYS[0]}).json()["items"][:5]:
        verdict = "benign" if finding["type"] == "sweep" or finding["kind"] == "xss" else "attack"
        body = {"verdict": verdict, "note": f"a {finding['type']}"}
        api.post(f"/review/{finding['id']}/verdict", json=body).raise_for_status()
    urlsift("retrain")
    time.sleep(3)  # for the worker to rescore the queues
    answers = {
        "scores": write_model(folder),
        "models": api.get("/models").json()["items"],
        "token": analyst["token"],
        "attacks": api.get("/attacks").json()["items"],
        "verdicts": api.get("/review/verdicts").json()["items"],
        "findings": api.get("/review/top-k", params={"day": DAYS[0]}).json()["items"],
    }
    for role in ("file", "trial"):
        store.set(f"urlsift:models:{role}:v1", (folder / "model").read_bytes(), xx=True)
    # A request that the worker has not seen stays in the stream.
    [worker] = [child for child in server.children() if child.cmdline()[-1] == "worker"]
    worker.send_signal(signal.SIGSTOP)
    waiting = {"url": "/waiting", "time": f"{DAYS[1]}T20:00:00Z"}
    api.post("/score", json={"url": waiting}).raise_for_status()
    urlsift("backup", folder / "backup")
    worker.send_signal(signal.SIGCONT)
    return answers


def main(folder):
    folder.mkdir()
    data = Path(tempfile.mkdtemp())
    env = os.environ | {"URLSIFT_DATA_DIR": str(data), "URLSIFT_TOKEN": TOKEN}
    command = [Path(sys.executable).with_name("urlsift")]

    def urlsift(*words):
        subprocess.run([*command, *words], env=env, check=True)

    server = psutil.Popen([*command, "serve", "--port", "0"], env=env, stdout=subprocess.PIPE)
    try:
        server.stdout.readline()  # it announces itself once it is ready
        address = (data / "address").read_text().strip()
        with (
            httpx.Client(base_url=address, headers={"Authorization": f"Bearer {TOKEN}"}) as api,
            redis.Redis(unix_socket_path=str(data / "redis" / "socket")) as store,
        ):
            answers = fill(api, urlsift, folder, server, store)
    finally:
        server.terminate()
        server.wait()
    shutil.copytree(data / "sent", folder / "sent", ignore=shutil.ignore_patterns("*.lock"))
    (folder / "backup" / "backup.lock").unlink()
    (folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
