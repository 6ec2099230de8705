"""The report of a comparison."""

from typing import Any

import polars as pl

from seesaw.report.charts import Figure, dots_with_spread
from seesaw.report.pages import render_page
from seesaw.report.tables import leaderboard_table
from seesaw.tasks.metrics import METRICS


def comparison_page(summary: dict[str, Any]) -> str:
    graph, metric = summary["graph"], METRICS[summary["metric"]]
    scores = pl.DataFrame(
        [
            {"method": entry["method"], "family": entry["family"], **entry["val"]}
            for entry in summary["leaderboard"]
            if entry["val"]["mean"] is not None
        ]
    )
    figure = Figure(
        "leaderboard",
        "Validation scores",
        f"Further {'left' if metric.is_error else 'right'} is better. A dot is the mean over "
        "seeds, and its line one standard deviation either side.",
        dots_with_spread(
            scores, f"validation {metric.title}", "family", is_fraction=not metric.is_error
        ),
    )
    return render_page(
        title=f"Seesaw: {graph['name']}",
        subtitle=f"Predicting {summary['label'] or 'links'} on {graph['nodes']:,} nodes and "
        f"{graph['edges']:,} edges.",
        sentences=summary["verdict"],
        figures=[figure],
        table=leaderboard_table(summary),
        run=summary,
    )
