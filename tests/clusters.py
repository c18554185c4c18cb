"""A real Dask scheduler and real worker processes, on the loopback address alone."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

from plugin_support import on_path

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# A starved machine must not look like a dead worker, and a task may kill one worker, not two.
SETTINGS = {
    "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "1h",
    "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1",
}


class Processes:
    def __init__(self, folder):
        self.folder, self.started = folder, []

    def start(self, program, *arguments, site=None):
        env = os.environ | SETTINGS | (on_path(site) if site else {})
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *LOOPBACK, *arguments]
        with (self.folder / f"{len(self.started)}.log").open("w") as log:
            process = subprocess.Popen(command, env=env, cwd=self.folder, stdout=log, stderr=log)
        self.started.append(process)
        return process

    def start_scheduler(self):
        file = self.folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", str(file))
        self.wait_until(lambda: file.exists() and file.read_text().endswith("}"), self.scheduler)
        self.address = json.loads(file.read_text())["address"]

    def start_workers(self, *names, site=None):
        """Returns each name's process, once the scheduler knows it."""
        from distributed import Client

        options = ["--no-nanny", "--nthreads", "1", "--local-directory", str(self.folder)]
        workers = {
            name: self.start("worker", self.address, "--name", name, *options, site=site)
            for name in names
        }
        with Client(self.address, set_as_default=False) as client:

            def joined():
                known = client.scheduler_info()["workers"].values()
                return {worker["name"] for worker in known} >= set(names)

            self.wait_until(joined, *workers.values())
        return workers

    def wait_until(self, condition, *processes):
        while not condition():
            assert all(process.poll() is None for process in processes), f"see {self.folder}"
            time.sleep(0.05)


@contextmanager
def scheduler_in(folder):
    processes = Processes(folder)
    try:
        processes.start_scheduler()
        yield processes
    finally:
        for process in processes.started:
            process.kill()
            process.wait()
