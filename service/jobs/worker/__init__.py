"""The worker: it turns the stream into queues, counts and the archive, and runs the slow jobs.

process.py    the lease, and the threads that run while this worker holds it
rounds.py     which step comes next, and what happens when one fails
steps.py      the steps that change Redis, each one atomic
queues.py     what those steps do to the days' queues and the baseline
upkeep.py     when the archive is compacted and pruned
"""

from urlsift.service.jobs.worker.process import run_worker

__all__ = ["run_worker"]
