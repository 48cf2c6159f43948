"""Driving and watching the nightly job of a running service."""

import time
from contextlib import suppress

import psutil

from tests.support.waiting import wait_until

TRAINING_SECONDS = 550  # at low priority, on a machine that may be busy
POLL_SECONDS = 1  # a faster poll would take the processor from the training


def training_status(client):
    return client.get("/models").raise_for_status().json()["training"]


def finished_run(client, **fields):
    """Wait for a finished run that has these fields, and return it."""

    def find():
        runs = training_status(client)["runs"]
        return next((run for run in runs if fields.items() <= run.items()), None)

    return wait_until(lambda: find() or time.sleep(POLL_SECONDS), TRAINING_SECONDS)


def retrain(client):
    return finished_run(client, id=client.post("/models/train").raise_for_status().json()["run"])


def training_processes(ancestor):
    found = []
    for process in ancestor.children(recursive=True):
        with suppress(psutil.Error):
            if "urlsift.service.jobs.nightly.child" in process.cmdline():
                found.append(process)
    return found
