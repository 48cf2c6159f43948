"""Time every interface beside its peer: python -m benchmarks DATA PEERS"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.measuring import EARLIER, URLSIFT
from benchmarks.speed import api, archive, commands, detector, formats, worker

PARTS = {
    "detector": detector.measure,
    "start-up": commands.start_up,
    "logs": commands.logs,
    "formats": formats.measure,
    "training": commands.training,
    "api": api.measure,
    "archive": archive.measure,
    "worker": worker.measure,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds suites/ and logs/")
    parser.add_argument("peers", type=Path, help="the folder that holds the peers' scripts")
    parser.add_argument("--only", action="append", choices=PARTS, help="may be repeated")
    parser.add_argument("--earlier", metavar="PYTHON", help="of another release, to compare with")
    given = parser.parse_args()
    if given.earlier:
        EARLIER.extend([given.earlier, *URLSIFT[1:]])
    for name in given.only or PARTS:
        print(f"\n## {name}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](given.data.resolve(), given.peers.resolve(), Path(scratch))


if __name__ == "__main__":
    main()
