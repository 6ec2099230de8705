"""The report of a comparison."""

from typing import Any

from seesaw.automl.evidence import Evidence
from seesaw.errors import first_line
from seesaw.report.charts import Figure
from seesaw.report.drawing import Drawings, draw
from seesaw.report.methods import further_figures, leaderboard
from seesaw.report.pages import render_page
from seesaw.report.predictions import prediction_sections
from seesaw.report.tables import leaderboard_table
from seesaw.tasks.metrics import METRICS


def comparison_page(summary: dict[str, Any], evidence: Evidence) -> str:
    graph, metric = summary["graph"], METRICS[summary["metric"]]
    try:
        lead = leaderboard(evidence, metric)
        sections = [
            *further_figures(evidence, metric),
            *prediction_sections(evidence, summary["delivered"]["vectors"]),
        ]
        drawings = draw([lead, *(part for part in sections if isinstance(part, Figure))])
    except Exception as error:  # a finished run must not be lost for want of its charts
        lead, sections = Figure("charts", "Charts", "", None), []
        drawings = Drawings({}, {}, first_line(error))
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
