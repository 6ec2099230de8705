"""Run every job that has no stored result: python -m reproduction.run

An interrupted run resumes from the finished trials. After a change to the methods, delete
the results folder to have it made again.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from reproduction.jobs import JOBS, RAW_GRAPHS, RESULTS, Job


def run(job: Job, tables: Path, threads: str) -> bool:
    stored = RESULTS / f"{job.name}.json"
    if stored.exists() and json.loads(stored.read_bytes())["arguments"] == job.arguments:
        return True
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "seesaw", *job.arguments, "--threads", threads, "-q"]
        process = subprocess.Popen([*command, "-o", folder], stdout=subprocess.DEVNULL, cwd=tables)
        _, status, usage = os.wait4(process.pid, 0)
        print(job.name, "failed" if status else "done", flush=True)
        if status:
            return False
        shutil.copyfile(Path(folder, "results.csv"), stored.with_suffix(".csv"))
        summary = json.loads(Path(folder, "results.json").read_text(encoding="utf-8"))
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    stored.write_text(
        json.dumps(summary | {"arguments": job.arguments, "peak_bytes": peak}, indent=1) + "\n",
        encoding="utf-8",
    )
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2, help="how many run at once")
    parser.add_argument("--threads", default="1", help="of each job")
    parser.add_argument(
        "--tables", type=Path, default=Path(), help=f"holds {', '.join(RAW_GRAPHS)}"
    )
    parser.add_argument("names", nargs="*", help="only jobs whose names start like one of these")
    options = parser.parse_args()
    jobs = [job for job in JOBS if job.name.startswith(tuple(options.names) or "")]
    RESULTS.mkdir(exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        done = list(pool.map(lambda job: run(job, options.tables, options.threads), jobs))
    sys.exit(not all(done))


if __name__ == "__main__":
    main()
