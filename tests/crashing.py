"""Kills registry operations and checks what is left: python tests/crashing.py FOLDER KILLS

First each operation is killed before every one of its changes to the models and their labels.
Then come KILLS kills at seeded random moments. Each victim is a fork of this process, so that
the kills fall in the work and not in Python's start-up.
"""

import itertools
import json
import os
import random
import signal
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

import embzoo
from corpora import topic_lines, write_lines

SPEC = "min1|cds|svd-d4"
OPERATIONS = ("build", "import", "tag", "rm", "gc", "discard", "restore")


class Trials:
    checked = 0

    def __init__(self, folder):
        self.registry = embzoo.Registry(folder / "home")
        self.corpus = write_lines(folder / "corpus.txt", topic_lines(60, 3, 8))
        self.vectors = folder / "vectors.txt"
        self.vectors.write_text("2 2\na 1 0\nb 0 1\n")
        clean = folder / "clean"
        self.built = embzoo.build(SPEC, self.corpus, registry=clean).manifest
        self.imported = embzoo.import_vectors(self.vectors, registry=clean).manifest
        self.bystander = embzoo.build("min1|svd-d3", self.corpus, registry=self.registry).id
        self.registry.name(self.bystander, "bystander")

    def build(self):
        return embzoo.build(SPEC, self.corpus, name="victim", registry=self.registry)

    def prepare(self, operation):
        """Sets the scene, and gives the operation and the ids that must outlive it."""
        registry, victim = self.registry, self.built["id"]
        self.build()
        registry.tag(victim, "old")
        match operation:
            case "build":
                registry.remove(victim)
                registry.gc()
                return self.build, []
            case "import":
                if self.imported["id"] in registry:
                    registry.remove(self.imported["id"])
                return lambda: embzoo.import_vectors(self.vectors, registry=registry), [victim]
            case "tag":
                return lambda: (registry.tag(victim, "a"), registry.name(victim, "b")), [victim]
            case "rm":
                return lambda: registry.remove(victim), []
            case "gc":
                (registry.home / "tmp" / ("0" * 32)).mkdir()
                (registry.home / "names" / "dangling").write_text("0" * 16)
                embzoo.build(SPEC, self.corpus, seed=1, registry=registry)
                return registry.gc, [victim]
            case "discard":
                return lambda: registry.discard_vectors(victim), []
            case "restore":
                registry.discard_vectors(victim)
                return self.build, []

    def kill(self, operation, after_seconds=None, at_change=None):
        """Whether the kill came before the end, and how long the process lived."""
        work, survivors = self.prepare(operation)
        began = time.perf_counter()
        if not (child := os.fork()):
            self._be_victim(work, at_change)
        if after_seconds is not None:
            time.sleep(after_seconds)
            os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        lived = time.perf_counter() - began
        assert status in (0, -signal.SIGKILL), operation
        self.check(operation, survivors)
        return status != 0, lived

    def _be_victim(self, work, at_change):
        changes = itertools.count()
        watched = tuple(str(self.registry.home / p) for p in ("models", "names", "tags", "latest"))

        def audit(event, arguments):
            changing = event in ("os.rename", "os.remove")
            ours = changing and any(str(path).startswith(watched) for path in arguments[:2])
            if ours and next(changes) == at_change:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(audit)
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def check(self, operation, survivors):
        self.checked += 1
        registry = self.registry
        listing = registry.listing()
        assert not listing.problems, listing.problems
        states = {model_id: registry.verify(model_id).state for model_id in listing.ids}
        if operation in ("discard", "restore"):
            assert states.pop(self.built["id"]) in ("ok", "manifest-only")
        assert set(states.values()) == {"ok"}, (operation, states)
        assert {self.bystander, *survivors} <= set(states), operation
        assert registry.resolve("bystander") == self.bystander
        assert registry.resolve("latest") in listing.ids
        model = self.build()
        assert model.manifest["files"] == self.built["files"] and registry.stored(model.id)
        assert not [*(registry.home / "tmp").iterdir(), *registry.home.glob("cache/*.lock")]


def main(folder, kills):
    trials, draw = Trials(Path(folder)), random.Random(0)
    stepwise, at_random, durations = Counter(), Counter(), {}
    for operation in OPERATIONS:
        killed = True
        while killed:
            killed, durations[operation] = trials.kill(operation, at_change=stepwise[operation])
            stepwise[operation] += killed
    while at_random.total() < int(kills):
        operation = OPERATIONS[at_random.total() % 5]
        killed, _ = trials.kill(operation, after_seconds=draw.uniform(0, durations[operation]))
        at_random[operation] += killed
        if not killed:  # the estimate may date from a moment when the machine was busy
            durations[operation] = trials.kill(operation)[1]
    print(json.dumps({"stepwise": stepwise, "at_random": at_random, "checked": trials.checked}))


if __name__ == "__main__":
    main(*sys.argv[1:])
