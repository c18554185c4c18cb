"""How much memory this process may still take, in a container or a batch job too."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# By the controllers that a cgroup names (none in version 2): its mount, its limit, and the
# statistic of the memory that it cannot give back, as it can the file cache.
_CGROUP_FILES = {
    "": ("", "memory.max", "anon"),
    "memory": ("memory", "memory.limit_in_bytes", "total_rss"),
}


def available_memory(root: Path = Path("/")) -> int:
    """The least that the machine, or any control group around this process, has left."""
    return min([psutil.virtual_memory().available, *_room_in_cgroups(root)])


def _room_in_cgroups(root: Path) -> Iterator[int]:
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers not in _CGROUP_FILES:
            continue
        mount, limit, held = _CGROUP_FILES[controllers]
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / mount / level
            with suppress(OSError, ValueError, KeyError):  # hidden from a container, or unlimited
                used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield max(int((folder / limit).read_text()) - int(used[held]), 0)
