"""Seesaw against other tools, on a quiet machine: python -m benchmarks.speed DATA [PART]...

DATA holds the folders blogcatalog and epinions, and stands beside tasks, events, typed and
databases.
Each line is also kept in results/speed.json.
"""

import argparse
import compileall
import tempfile
from dataclasses import asdict
from pathlib import Path

import seesaw
from benchmarks.common import print_table, store
from benchmarks.speed import ceilings, epochs, gpu, links, reading, start, tables, walks
from benchmarks.speed.rows import Measured, Row

AGAINST_PEERS = {
    "deepwalk": walks.deepwalk_rows,
    "node2vec": walks.node2vec_rows,
    "epochs": epochs.rows,
    "reading": reading.rows,
    "als": links.als_rows,
    "complex": links.complex_rows,
    "tables": tables.rows,
    "gpu": gpu.rows,
}
PARTS = (*AGAINST_PEERS, "lists", "ceilings", "start")


def _time(measured: Measured) -> str:
    seconds = measured.seconds
    return f"{1000 * seconds:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def _cells(row: Row) -> list[str]:
    store("speed", {f"{row.work}: {row.peer.partition(' (')[0]}": asdict(row)})
    both = row.ours, row.theirs
    return [
        row.work,
        row.peer,
        " / ".join(map(_time, both)),
        f"**{row.theirs.seconds / row.ours.seconds:.1f}x**",
        " / ".join(f"{side.gigabytes:.2f}" for side in both),
        " / ".join(f"{side.quality:.3f}" for side in both if side.quality is not None),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(PARTS)}; all but gpu by default"
    )
    options = parser.parse_args()
    if odd := set(parts := options.parts or set(PARTS) - {"gpu"}) - set(PARTS):
        parser.error(f"there is no part {odd.pop()!r}")
    compileall.compile_dir(Path(seesaw.__file__).parent, quiet=1)  # as pip did for the peers
    with tempfile.TemporaryDirectory() as scratch:
        if makers := [AGAINST_PEERS[part] for part in AGAINST_PEERS if part in parts]:
            rows = (row for maker in makers for row in maker(options.data, Path(scratch)))
            print_table(["Work", "Against", "Time", "Ratio", "GB", "Quality"], map(_cells, rows))
        if "lists" in parts:
            print(links.lists(Path(scratch)))
    if "ceilings" in parts:
        print()
        print_table(["Kernel", "Reached", "The machine", "Share"], ceilings.rows(options.data))
    if "start" in parts:
        print()
        print_table(["Command", "Seconds"], start.rows(options.data))


main()
