"""Every job, at two sizes and through both interfaces: python -m benchmarks.jobs [NAME]...

The inputs are generated, and each job names its method, so that the clock decides nothing. The
larger input is ten times the smaller, and no job should take more than ten times as long on it.
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import polars as pl

from benchmarks import generated
from benchmarks.common import SEESAW, print_table, run_process, store, stored

NODES = 3000, 30_000  # and ten edges, payments or facts for each
GRAPH, READ = "edges.csv --nodes nodes.csv", "read('edges.csv', nodes='nodes.csv')"
IMPORTS = "from seesaw import communities, compare, embed, load, read"  # the rest would load torch
SPEND = "sum(amount)"


def trained(flags: str, arguments: str, method: str) -> tuple[str, str]:
    return (
        f"compare {flags} --methods {method} --seeds 1 -o out",
        f"compare({arguments}, methods={method!r}, seeds=1).save('saved')",
    )


JOBS = {
    "labels": trained(f"{GRAPH} --label label", f"{READ}, 'label'", "graph-trees"),
    "predict": (f"predict out {GRAPH} -o found.csv", f"load('saved').predict({READ})"),
    "explain": ("explain out --node user_7", "load('saved').explain('user_7')"),
    "embed": ("embed edges.csv -o vectors.npz", "embed('edges.csv')"),
    "explore": (f"communities {GRAPH} -o groups.csv", f"communities({READ})"),
    "edge labels": trained(
        "log.parquet --edge-label fraud --edge-attribute amount",
        "'log.parquet', edge_label='fraud', edge_attributes='amount'",
        "history-trees",
    ),
    "columns": trained("log.parquet --label fraud", "'log.parquet', 'fraud'", "table-trees"),
    "forecasts": trained(
        f"log.parquet --forecast {SPEND} --for source --horizon 30d",
        f"'log.parquet', forecast={SPEND!r}, entity='source', horizon='30d'",
        "table-trees",
    ),
    "next links": trained("log.parquet --links", "'log.parquet', links=True", "history-trees"),
    "lists": trained(
        "edges.csv --links --bipartite --metric ndcg@10",
        "'edges.csv', links=True, bipartite=True, metric='ndcg@10'",
        "als",
    ),
    "facts": trained(
        "facts.csv --links --edge-type type",
        "'facts.csv', links=True, edge_type='type'",
        "inverses",
    ),
}


def write_inputs(nodes: int) -> None:
    generated.write_edges(nodes, Path("edges.csv"))
    generated.write_nodes(nodes, Path("nodes.csv"), Path("features.npy"), 1)
    generated.write_payments(10 * nodes, Path("log.parquet"))
    types = pl.format("r{}", pl.int_range(pl.len()) % 5)
    pl.read_csv("edges.csv").with_columns(type=types).write_csv("facts.csv")


def main() -> None:
    found = {name: {} for name in sys.argv[1:] or JOBS}
    for nodes in NODES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_inputs(nodes)
            for name, own in found.items():
                command, call = JOBS[name]
                runs = {
                    "command": run_process(*SEESAW, *command.split(), "-q"),
                    "library": run_process(sys.executable, "-c", f"{IMPORTS}; {call}"),
                }
                for interface, run in runs.items():
                    own[f"{interface}, {nodes}"] = [round(run.seconds, 1), round(run.gigabytes, 1)]
    store("jobs", found)
    rows = (
        [name, *(f"{seconds} s, {gigabytes} GB" for seconds, gigabytes in own.values())]
        for name, own in stored("jobs").items()
    )
    print_table(["job", *next(iter(found.values()))], rows)


if __name__ == "__main__":
    main()
