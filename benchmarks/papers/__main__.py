"""Rerun the papers' experiments: python -m benchmarks.papers DATA"""

import argparse
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.papers import adoa, cade, urls

PAGE = Path(__file__).parents[2] / "docs" / "library.md"
EXPERIMENTS = {
    "adoa-table-2": adoa.table_2,
    "adoa-figure-3": adoa.figure_3,
    "adoa-table-3": urls.table_3,
    "cade-shuttle": cade.shuttle,
    "cade-noise": cade.noise,
    "cade-correlation": cade.correlation,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds odds/ and suites/")
    parser.add_argument("--only", action="append", choices=EXPERIMENTS, help="may be repeated")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="one repeat, to try things out")
    mode.add_argument("--update-docs", action="store_true", help="rewrite the tables and plots")
    given = parser.parse_args()
    if not given.data.is_dir():
        parser.error(f"{given.data} is not a folder")

    for name in given.only or EXPERIMENTS:
        started = time.process_time()
        with threadpool_limits(1):
            result = EXPERIMENTS[name](given.data, **({"repeats": 1} if given.quick else {}))
        seconds = time.process_time() - started
        print(f"## {name} ({seconds:.0f} CPU seconds)\n\n{result.markdown()}\n", flush=True)
        if given.update_docs:
            result.write_into(PAGE, name)


if __name__ == "__main__":
    main()
