"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from unittest import mock

import seesaw
from seesaw.runtime import Runtime

RESULTS = Path(__file__).parent / "results"
THREADS = Runtime.checked(None, "cpu", None).threads
SEESAW = (sys.executable, "-m", "seesaw")

# A child's peak memory starts at its parent's, so a bare interpreter stands between the two. On
# Linux it also adds up, each second, the memory of the child and of the processes that it starts,
# and looks twenty times as often at what the child holds outside mapped files.
_WATCH = """
import glob, os, sys, threading, time
def held(folder):
    try:
        parent = int(open(folder + "stat").read().rpartition(")")[2].split()[1])
        if parent not in (os.getpid(), child):
            return 0
        return 1024 * int(open(folder + "smaps_rollup").read().split("Pss:")[1].split()[0])
    except (OSError, IndexError):
        return 0
def watch():
    while not time.sleep(1):
        together.append(sum(map(held, glob.glob("/proc/[0-9]*/"))))
def watch_unmapped():
    while os.path.exists(path := f"/proc/{child}/statm") and not time.sleep(0.05):
        _, resident, mapped, *_ = map(int, open(path).read().split())
        unmapped[0] = max(unmapped[0], (resident - mapped) * os.sysconf("SC_PAGE_SIZE"))
started, together, unmapped = time.perf_counter(), [0], [0]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
for watcher in (watch, watch_unmapped):
    threading.Thread(target=watcher, daemon=True).start()
_, status, usage = os.wait4(child, 0)
peak = max(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), *together)
print(f"\\n{time.perf_counter() - started} {peak / 1e9} {unmapped[0] / 1e9}")
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Process:
    seconds: float
    gigabytes: float
    unmapped_gigabytes: float
    output: str

    @property
    def report(self) -> dict:
        """The JSON on its last line."""
        return json.loads(self.output.splitlines()[-1])


def run_process(*command) -> Process:
    """Run a command with an empty result cache. Its first word is a program's full path."""
    with empty_cache():
        watched = [sys.executable, "-S", "-c", _WATCH, *map(str, command)]
        ended = subprocess.run(watched, capture_output=True, text=True)
    if ended.returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}\n{ended.stderr}")
    output, _, usage = ended.stdout.rstrip().rpartition("\n")
    return Process(*map(float, usage.split()), output.strip())


def run_compare(*arguments, output: Path | None = None) -> tuple[Process, dict]:
    """The process, and its results.json."""
    with tempfile.TemporaryDirectory() as scratch:
        out = output or scratch
        process = run_process(*SEESAW, "compare", *arguments, "-q", "-o", out)
        return process, json.loads(Path(out, "results.json").read_bytes())


def stored(name: str) -> dict:
    path = RESULTS / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def store(name: str, more: dict) -> None:
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(stored(name) | more, indent=1) + "\n")


def read_task(folder: Path) -> "seesaw.Graph":
    features = next(folder.glob("features.npz"), None)
    return seesaw.read(folder / "edges.csv", nodes=folder / "nodes.csv", features=features)


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, SEESAW_CACHE=folder):
        yield


def timed(work):
    """The result, and the processor's seconds. On one thread other programs barely move those."""
    started = time.process_time()
    return work(), time.process_time() - started


def print_table(header, rows) -> None:
    for line in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, line)) + " |", flush=True)
