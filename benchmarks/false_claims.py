"""How often the verdict claims something on pure noise: python -m benchmarks.false_claims

The runs are those of tests/test_false_claims.py, with seeds that the tests do not use. Counts are
kept in results/false_claims.json, and a task that is already there is not run again.
"""

import sys
from pathlib import Path

from benchmarks.common import empty_cache, print_table, store, stored

SEEDS = range(100, 400)


def main() -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from test_false_claims import CLAIM, EVERY, noise

    for kind, metric in EVERY:
        if (name := f"{kind}, {metric}") not in stored("false_claims"):
            with empty_cache():
                verdicts = [str(noise(kind, metric, seed).verdict) for seed in SEEDS]
            claims = sum(bool(CLAIM.search(verdict)) for verdict in verdicts)
            store("false_claims", {name: {"runs": len(SEEDS), "claims": claims}})
    print_table(
        ["Task and metric", "Runs", "With a claim"],
        ([name, *found.values()] for name, found in stored("false_claims").items()),
    )


if __name__ == "__main__":
    main()
