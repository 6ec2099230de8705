"""How well a model finds the positive class: among its top examples, and at a threshold."""

from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.numerals import written
from seesaw.tasks.decisions import Curve
from seesaw.tasks.findings import Findings
from seesaw.tasks.metrics import average_precision

_RARE = 0.2
_MOST_POINTS, _LEAST_IN_GROUP = 300, 10


def outcome(is_positive: Array, is_flagged: Array) -> dict[str, Any]:
    found, flagged = int(np.sum(is_positive & is_flagged)), int(is_flagged.sum())
    return {
        "flagged": flagged,
        "precision": found / flagged if flagged else None,
        "recall": found / int(is_positive.sum()) if is_positive.any() else None,
    }


def curve_points(is_positive: Array, scores: Array) -> pl.DataFrame:
    """Return the precision-recall curve where it finds a positive, thinned for a chart."""
    curve = Curve.of(is_positive, scores)
    points = np.flatnonzero(np.diff(curve.found, prepend=0))
    points = points[np.unique(np.linspace(0, len(points) - 1, _MOST_POINTS).astype(int))]
    columns = {"recall": curve.recall, "precision": curve.precision, "threshold": curve.scores}
    return pl.DataFrame({k: v[points] for k, v in columns.items()} | {"guess": is_positive.mean()})


def lift_by_tenth(is_positive: Array, scores: Array) -> pl.DataFrame:
    """Return the share of the class that each tenth holds. Equal scores share their places."""
    curve, ends = Curve.of(is_positive, scores), np.linspace(0, len(scores), 11)
    found = np.diff([curve.found_among(end) for end in ends]) / is_positive.sum()
    return pl.DataFrame({"tenth": range(1, 11), "found": found, "lift": 10 * found})


def reliability(came_true: Array, chances: Array) -> pl.DataFrame:
    """Return the mean chance and the true share in each tenth of the range that has enough."""
    rows = pl.DataFrame({"chance": chances, "share": came_true})
    tenth = (10 * pl.col("chance") / pl.col("chance").max()).floor().clip(0, 9).alias("tenth")
    groups = rows.group_by(tenth).agg(pl.mean("chance", "share"), count=pl.len())
    return groups.filter(pl.col("count") >= _LEAST_IN_GROUP).sort("chance").drop("tenth")


def ranking_findings(is_positive: Array, scores: Array, positive: str, examples: str) -> Findings:
    """Describe the scores of the positive class on some `examples`, such as "test nodes"."""
    curve, count, share = Curve.of(is_positive, scores), int(is_positive.sum()), is_positive.mean()
    tops = sorted(k for k in {10, 100, 1000, 10_000, count} if k < len(scores))
    rows = [
        {"k": k, "precision": curve.found_among(k) / k, "recall": curve.found_among(k) / count}
        for k in tops
    ]
    precision = average_precision(is_positive, scores)
    sentence = (
        f"The class {positive} is rare, at {share:.1%} of the {examples}. Its average precision is "
        f"{precision:.1%}, and the {count:,} with the highest chance hold "
        f"{curve.found_among(count) / count:.0%} of it."
    )
    caption = (
        f"What you find by checking the K {examples} with the highest chance of {positive}. "
        f"{count:,} of the {len(scores):,} are {positive}. The average precision is "
        f"{precision:.1%}."
    )
    table = pl.DataFrame(
        {
            "K": f"{row['k']:,}",
            "precision": f"{row['precision']:.1%}",
            "recall": f"{row['recall']:.1%}",
            "lowest chance": written(np.sort(scores)[-int(row["k"])], 3),
        }
        for row in rows
    )
    facts = {"positive": positive, "average_precision": precision, "at_k": rows}
    title = "Precision and recall at K"
    return Findings(facts, [sentence] * bool(share < _RARE), title, caption, table)
