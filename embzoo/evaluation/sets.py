"""Finds and reads the test sets that the user names."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import compress
from pathlib import Path
from typing import TypeAlias

from embzoo.contracts.catalog import installed
from embzoo.errors import DataError, did_you_mean, warn
from embzoo.evaluation.setfile import SetFile
from embzoo.evaluation.task import CorpusTask, Items, NamedSet, Policy, Task
from embzoo.hashing import key_of
from embzoo.io.files import content_hash
from embzoo.registry.scores import distinct_name, scored_sets

DEFAULT_SUITE = "paper"
SetsLike: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None


@dataclass(frozen=True)
class EvalSet:
    """A test set that has been read, with the policy under which it is used."""

    name: str
    task: Task
    items: Items
    policy: Policy
    code: str = ""
    """The hash of the task's code, which decides a stored score along with the items."""

    @cached_property
    def sha256(self) -> str:
        """The hash of the items, so that it does not depend on the layout of the file."""
        return key_of(self.task.name, self.items.words, self.items.ratings)


@dataclass(frozen=True)
class Suite:
    """The sets of an evaluation, and the means to take over them."""

    sets: list[EvalSet]
    means: dict[str, list[str]]


def named_sets() -> dict[str, tuple[type[Task], NamedSet]]:
    return {named.name: (task, named) for task in installed().tasks.values() for named in task.sets}


def corpus_tasks() -> dict[str, CorpusTask]:
    return {
        name: task() for name, task in installed().tasks.items() if issubclass(task, CorpusTask)
    }


def suites() -> dict[str, list[str]]:
    """The names that stand for several sets."""
    members: dict[str, list[str]] = {}
    for _, named in named_sets().values():
        for suite in named.suites:
            members.setdefault(suite, []).append(named.name)
    return members


def load_suite(
    sets: SetsLike,
    policy: Policy,
    task: str | None = None,
    encoding: str | None = None,
    homes: Iterable[Path] = (),
    withheld: Callable[[CorpusTask], Items] | None = None,
) -> Suite:
    """Read sets given by name or path; without any, those of the default suite.

    A user's set takes no name that stands for other items in one of the registries at `homes`.
    `withheld` gives the items of a task that takes them from the corpus.
    """
    stored = cache(lambda: [named for home in homes for named in scored_sets(home)])
    tasks, several = installed().tasks, suites()
    if task is not None and task not in tasks:
        raise DataError(f"There is no task {task!r}. The tasks are {', '.join(tasks)}.")
    of_corpus = corpus_tasks()
    readers = [tasks[name]() for name in ([task] if task else tasks) if name not in of_corpus]
    given = [sets] if isinstance(sets, str | os.PathLike) else sets
    found: dict[str, EvalSet] = {}
    means = {}
    for wanted in dict.fromkeys(several[DEFAULT_SUITE] if given is None else given):
        name = wanted.lower() if isinstance(wanted, str) else ""
        if name in several:
            read = [_read_named(member, policy) for member in several[name]]
            means[name + policy.suffix] = [member.name for member in read]
        elif name in of_corpus and withheld:
            read = [
                EvalSet(name + policy.suffix, of_corpus[name], withheld(of_corpus[name]), policy)
            ]
        elif name in named_sets():
            read = [_read_named(name, policy)]
        else:
            own = _read_own(os.fspath(wanted), readers, policy, encoding)
            taken = any(name == own.name and sha256 != own.sha256 for name, sha256 in stored())
            renamed = (_unique(own).name, own.sha256) in stored()
            if taken or renamed:
                warn(f"Another set is named {own.name}, so {wanted} is {_unique(own).name}.")
            read = [_unique(own) if taken or renamed else own]
        for one in read:
            if found.setdefault(one.name, one).sha256 != one.sha256:
                found[_unique(one).name] = _unique(one)
    identities = {
        task: key_of(installed().identity(task))[:16]
        for task in {type(s.task) for s in found.values()}
    }
    return Suite([replace(one, code=identities[type(one.task)]) for one in found.values()], means)


def _read_named(name: str, policy: Policy) -> EvalSet:
    task, named = named_sets()[name]
    file = SetFile(named.file.fetch(), answers=named.answers.fetch() if named.answers else None)
    top = min(filter(None, (policy.top, named.top)), default=None)
    reader, items = _read(file, [task()])
    if named.sections:
        kept = [re.match(named.sections, section) for section in items.sections or ()]
        items = Items(*(column and [*compress(column, kept)] for column in vars(items).values()))
    return EvalSet(name + policy.suffix, reader, items, replace(policy, top=top))


def _read_own(given: str, tasks: Sequence[Task], policy: Policy, encoding: str | None) -> EvalSet:
    whole = os.path.expanduser(given)  # noqa: PTH111 - pathlib raises for an unknown user
    path, _, answers = (whole, "", "") if os.path.exists(whole) else whole.partition(",")  # noqa: PTH110
    if not os.path.exists(path):  # noqa: PTH110
        raise DataError(
            f"There is no test set or file {given[:200]!r}."
            f"{did_you_mean(given[:200], [*named_sets(), *suites(), *corpus_tasks()])} "
            "`embzoo eval --list` shows the named sets."
        )
    file = SetFile(Path(path), encoding, Path(answers) if answers else None)
    stem = re.sub(r"(\.[a-z]\w{1,3})?(\.(gz|bz2|xz|zst))?$", "", file.path.name.lower())
    name = re.sub(r"\W+", "_", stem).strip("_")
    name = name if name[:1].isalpha() else f"set_{name}"
    own = EvalSet(name + policy.suffix, *_read(file, tasks), policy)
    if name in named_sets():
        named = named_sets()[name][1]
        same = file.path.is_file() and content_hash(file.path) == named.file.sha256
        return own if same and not named.top else _unique(own)
    return _unique(own) if name in {*suites(), *corpus_tasks()} else own


def _unique(own: EvalSet) -> EvalSet:
    """The set under a name that no other set has."""
    return replace(own, name=distinct_name(own.name, own.sha256))


def _read(file: SetFile, tasks: Sequence[Task]) -> tuple[Task, Items]:
    read, faults = [], []
    for task in tasks:
        try:
            if (items := task.read(file)) is not None and len(items.words):
                read.append((task, items))
        except DataError as fault:
            faults.append(fault)
    if len(read) > 1:
        names = " or ".join(task.name for task, _ in read)
        raise DataError(f"{file.path} can be read as a set for {names}. Choose with --task.")
    if read:
        return read[0]
    layouts = "; ".join(f"for {task.name}, {task.layout}" for task in tasks)
    raise faults[0] if faults else DataError(f"{file.path} is no test set. Write: {layouts}.")
