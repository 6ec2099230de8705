"""How large an input may be, and how much memory is left for it."""

import ctypes
import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seesaw.errors import SeesawError
from seesaw.notes import Message
from seesaw.numerals import written

MOST_LINE_CHARACTERS = 1 << 24
MOST_COLUMNS = 100_000
MOST_FEATURES = 10_000_000
MOST_CLASSES = 1000
MOST_NESTING = 100
MOST_PIXELS = 80_000_000
_ALWAYS_UNPACKED = 1 << 28
_MOST_PACKING = 200
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEPT_BYTES = 1 << 28

_LEAST_MEMORY = 5e8  # the libraries alone take half of this

_PROCESS, _CGROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")


_BOUNDS = [math.inf]  # the whole process's, and so the same in each thread


@contextmanager
def bound_by(most: float | None) -> Iterator[None]:
    """Let the work within hold at most so many bytes. Mapped files do not count."""
    _BOUNDS.append(most := most or math.inf)
    try:
        yield
    finally:
        _BOUNDS.remove(most)


def present_bound() -> float:
    return min(_BOUNDS)


def bytes_in(size: str | float) -> int | None:
    """Return the bytes of a size such as "4GB", "512 MiB" or "1.5g", or None if it is not one."""
    found = re.fullmatch(
        r"(\d+(?:\.\d*)?(?:e\+?\d\d?)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower()
    )
    if not found:
        return None
    return int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))


def as_bytes(size: str | float) -> int:
    """Return the bytes of the argument `memory`."""
    if (count := bytes_in(size) or 0) < _LEAST_MEMORY:
        template = "`memory` is {size!r}. Give 500MB or more, written like 4GB or 512MiB."
        raise SeesawError(Message(template, size=size))
    return count


def most_unpacked(packed: int) -> int:
    """Return the most bytes that a compressed file of this size may unpack to."""
    return max(_ALWAYS_UNPACKED, _MOST_PACKING * packed)


def require_columns_within(count: int, name: str) -> None:
    if count > MOST_COLUMNS:
        raise SeesawError(
            Message(
                "{name} has more than {most:,} columns. Check its separators, or give so wide a "
                "matrix as a .npz file with `features`.",
                name=name,
                most=MOST_COLUMNS,
            )
        )


def shortfall(needed: float, left: float | None = None, kind: str = "memory") -> str | None:
    """Return a phrase that says `needed` bytes do not fit, or None if they do.

    `left` is the number of free bytes, and defaults to what this process can still take.
    """
    left = memory_left() if left is None else left
    if needed <= left:
        return None
    sizes = [written(max(size, 0) / 1e9, 2) for size in (needed, left)]
    return f"it needs about {sizes[0]} GB of {kind}, and {sizes[1]} GB are left"


def require_memory(needed: float, work: str, cure: str) -> None:
    if reason := shortfall(needed):
        facts = {"work": work, "reason": reason, "cure": cure}
        raise SeesawError(
            Message("Cannot {work}: {reason}. {cure}, or allow more memory.", **facts)
        )


def memory_allowed() -> float:
    """Return the bytes that the machine, the container and the user allow this process in all."""
    totals = [present_bound(), *_memory_limits()]
    if hasattr(os, "sysconf"):
        totals.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    return min(totals)


def memory_left() -> float:
    """Return how many more bytes this process may take, under those limits and `ulimit`."""
    held = _held()
    left = [memory_allowed() - held.get("RssAnon", 0)]
    with suppress(ImportError):
        import resource

        for kind, measure in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                left.append(limit - held.get(measure, 0))
    return max(min(left), 0)


def reuse_freed_memory() -> None:
    """Have glibc reuse large blocks, in a process where no code of the user's runs.

    By default each update faults its tensors in afresh.
    """
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES)
            mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)


def return_freed_memory() -> None:
    """Have glibc give back what is free within its heap, which after a large step is much."""
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):
            ctypes.CDLL(None).malloc_trim(0)


def usable_cores() -> int:
    """Count the cores that this process may run on, within its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *map(math.ceil, _cpu_quotas())])


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text().splitlines()
    except (OSError, ValueError):
        return []


def _held() -> dict[str, int]:
    rows = (line.split() for line in _lines(_PROCESS / "status") if line.endswith(" kB"))
    return {row[0].rstrip(":"): 1024 * int(row[1]) for row in rows}


def _cgroups(controller: str) -> Iterator[tuple[Path, Path]]:
    """Yield the folders of this process's cgroup and its ancestors, in the v2 and v1 layouts."""
    for line in ["::/", *_lines(_PROCESS / "cgroup")]:
        controllers, group = line.split(":", 2)[1:]
        if not controllers or controller in controllers.split(","):
            folder = Path(group.lstrip("/"))
            for each in (folder, *folder.parents):
                yield _CGROUPS / each, _CGROUPS / controller / each


def _memory_limits() -> Iterator[int]:
    for v2, v1 in _cgroups("memory"):
        lines = _lines(v2 / "memory.max") + _lines(v1 / "memory.limit_in_bytes")
        yield from (int(limit) for limit in lines if limit.isdecimal())


def _cpu_quotas() -> Iterator[float]:
    """Yield each quota as a number of cores. A group without one says "max" or -1."""
    for v2, v1 in _cgroups("cpu"):
        for files in ([v2 / "cpu.max"], [v1 / "cpu.cfs_quota_us", v1 / "cpu.cfs_period_us"]):
            words = [word for file in files for line in _lines(file) for word in line.split()]
            if len(words) == 2 and all(map(str.isdecimal, words)):
                yield int(words[0]) / int(words[1])
