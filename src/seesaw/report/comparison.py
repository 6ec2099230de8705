"""The report of a comparison."""

from typing import Any

from seesaw.automl.evidence import Evidence
from seesaw.report.drawing import drawn_or_excused
from seesaw.report.methods import further_figures, leaderboard
from seesaw.report.pages import render_page
from seesaw.report.predictions import prediction_sections
from seesaw.report.tables import leaderboard_table
from seesaw.tasks.metrics import METRICS


def comparison_page(summary: dict[str, Any], evidence: Evidence) -> str:
    graph, metric = summary["graph"], METRICS[summary["metric"]]
    (lead, *sections), drawings = drawn_or_excused(
        lambda: [
            leaderboard(evidence, metric),
            *further_figures(evidence, metric),
            *prediction_sections(evidence, summary["delivered"]["vectors"]),
        ]
    )
    return render_page(
        title=f"Seesaw: {graph['name']}",
        subtitle=f"Predicting {summary['label'] or 'links'} on {graph['nodes']:,} nodes and "
        f"{graph['edges']:,} edges.",
        sentences=summary["verdict"],
        lead=lead,
        sections=[*sections, leaderboard_table(summary)],
        drawings=drawings,
        run=summary,
    )
