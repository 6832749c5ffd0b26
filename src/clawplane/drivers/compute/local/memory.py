"""How much memory is left for another gateway."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from clawplane.contracts import RevisionFailedError

GATEWAY_BYTES = 1000 * 1000 * 1000
"""A gateway idles at about half of this, and reaches it during a turn."""

# By the controllers that /proc/self/cgroup names: the folder, the limit, the usage, and the part that is only cache.
_CGROUP_FILES = {
    "": ("", "memory.max", "memory.current", "inactive_file"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def available_memory() -> int:
    return min([psutil.virtual_memory().available, *cgroup_headroom(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))])


def cgroup_headroom(membership: Path, mount: Path) -> Iterator[int]:
    """What is left under each limit on this process's cgroup and on those above it."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers not in _CGROUP_FILES:
            continue
        top, limit, usage, cache = _CGROUP_FILES[controllers]
        own = Path(group.lstrip("/"))
        for folder in (mount / top / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError):  # no such file, or the limit is "max"
                statistics = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                used = int((folder / usage).read_text()) - int(statistics.get(cache, 0))
                yield int((folder / limit).read_text()) - used


def require_room(available: int, admitted: Iterable[int]) -> None:
    """`admitted` is what each other gateway uses now. The rest of its share is spoken for."""
    free = available - sum(max(0, GATEWAY_BYTES - used) for used in admitted)
    if free < GATEWAY_BYTES:
        raise RevisionFailedError(
            f"An Agent needs {GATEWAY_BYTES // 10**6} MB of memory, and this machine has {max(0, free) // 10**6} MB "
            "to spare. Stop another Agent or free some memory, then deploy again.",
            code="INSUFFICIENT_MEMORY",
        )
