"""Runs embzoo and its peers side by side: python tests/benchmarks/run.py [JOB...]

A job is a function `bench_NAME(bench)` in a `job_*.py` file here. $EMBZOO_DATA must name the
folder with corpora/ and evalsets/.
"""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from harness import HERE, Bench


def main(names):
    jobs = {
        name.removeprefix("bench_"): job
        for path in sorted(HERE.glob("job_*.py"))
        for name, job in vars(importlib.import_module(path.stem)).items()
        if name.startswith("bench_")
    }
    if not names or set(names) - set(jobs) or "EMBZOO_DATA" not in os.environ:
        listed = "\n".join(f"  {name:16}{job.__doc__}" for name, job in jobs.items())
        sys.exit(f"{__doc__}\nJobs:\n{listed}")
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(os.environ["EMBZOO_DATA"]), Path(work))
        for name in names:
            jobs[name](bench)


if __name__ == "__main__":
    main(sys.argv[1:])
