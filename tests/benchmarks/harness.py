"""Times whole processes, with their peak memory, and prints them side by side."""

import lzma
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import psutil

import embzoo

HERE = Path(__file__).parent
# These pin OpenBLAS to an older, slower kernel on some machines.
ENVIRONMENT = {
    k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}


@dataclass
class Run:
    """One side of a benchmark."""

    name: str
    seconds: float
    peak: int = 0
    quality: float | None = None
    output: str = ""
    private: int = 0
    """The peak without mapped files, which the system can take back at any time."""


class Bench:
    """The folders that a job works with."""

    def __init__(self, data, work):
        self.data = data
        self.work = work

    def corpus(self, name="enwiki-17m"):
        """A corpus of the data folder, unpacked, because the peers read plain text only."""
        path = self.work / f"{name}.txt"
        if not path.exists():
            with (
                lzma.open(self.data / "corpora" / f"{name}.txt.xz") as packed,
                path.open("wb") as plain,
            ):
                shutil.copyfileobj(packed, plain)
        return path

    def new_home(self):
        return Path(tempfile.mkdtemp(dir=self.work))

    def embzoo(self, *arguments, home, name="embzoo"):
        return measure(name, "-m", "embzoo", *arguments, "--registry", home)

    def warm_up(self, spec, *options):
        """Build on a sample, so that the spec's kernels are compiled."""
        sample = self.work / "sample.txt"
        with self.corpus().open("rb") as text:
            sample.write_bytes(text.read(1 << 20))
        self.embzoo("build", spec, sample, *options, home=self.new_home())

    def build(self, spec, corpus, *options, home=None, name="embzoo"):
        """Time a build with compiled kernels and, unless `home` is given, an empty cache."""
        if home is None:
            home = self.new_home()
            self.warm_up(spec, *options)
        run = self.embzoo("build", spec, corpus, *options, home=home, name=name)
        return run, embzoo.load(registry=home)


def peer(name, function, *arguments):
    """Time a top-level function of a benchmark module, in a process of its own."""
    call = f"import sys, {function.__module__} as m; m.{function.__name__}(*sys.argv[1:])"
    return measure(name, "-c", call, *arguments)


def timed(name, work):
    """A call in this process, so without start-up."""
    began = time.perf_counter()
    work()
    return Run(name, time.perf_counter() - began)


def measure(name, *arguments):
    """Run Python with these arguments. The peak is the resident memory of the process tree."""
    search = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        began, peak, private = time.perf_counter(), 0, 0
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=out,
            stderr=errors,
            env=ENVIRONMENT | {"PYTHONPATH": search},
        )
        with ThreadPoolExecutor(1) as waiter:
            ended = waiter.submit(lambda: (process.wait(), time.perf_counter() - began))
            for look in count():
                if wait([ended], 0.05).done:
                    break
                # Finding children reads all of /proc, and would take time from the busy cores.
                if look % 20 == 0:
                    members = _members(process.pid)
                resident, mapped = _resident(members)
                peak, private = max(peak, resident), max(private, resident - mapped)
        _, seconds = ended.result()
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(f"{name} failed:\n{errors.read()}")
        return Run(name, seconds, peak, output=out.read(), private=private)


def _members(pid):
    with suppress(psutil.Error):
        return [process := psutil.Process(pid), *process.children(True)]
    return []


def _resident(members):
    uses = []
    for member in members:
        with suppress(psutil.Error):
            uses.append(member.memory_info())
    return sum(use.rss for use in uses), sum(getattr(use, "shared", 0) for use in uses)


def report(title, *runs, baseline=None):
    """Print runs, each with how many times as fast as `baseline` it is."""
    print(f"\n{title}\n{'':34}  seconds  peak MB  private  quality  ratio")
    for run in (*runs, baseline) if baseline else runs:
        peak = "".join(f"{n / 1e6:9.0f}" if n else " " * 9 for n in (run.peak, run.private))
        quality = "" if run.quality is None else f"{run.quality:.3f}"
        ratio = f"{baseline.seconds / run.seconds:.1f}" if baseline else ""
        print(f"{run.name:34}{run.seconds:9.2f}{peak}{quality:>9}{ratio:>7}", flush=True)
