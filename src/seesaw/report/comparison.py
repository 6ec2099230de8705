"""The report of a comparison."""

from typing import Any

from seesaw.automl.evidence import Evidence
from seesaw.report.database import database_sections
from seesaw.report.drawing import drawn_or_excused
from seesaw.report.methods import backtest_section, further_figures, leaderboard
from seesaw.report.pages import render_page
from seesaw.report.predictions import importance_section, prediction_sections
from seesaw.report.renderer import Renderer
from seesaw.report.schema import schema_sections
from seesaw.report.tables import leaderboard_table
from seesaw.tasks.metrics import METRICS


def comparison_page(summary: dict[str, Any], evidence: Evidence, renderer: Renderer) -> str:
    graph, metric = summary["graph"], METRICS[summary["metric"]]
    (lead, *sections), drawings = drawn_or_excused(
        lambda: [
            leaderboard(evidence, metric),
            *backtest_section(summary, metric),
            *importance_section(summary),
            *database_sections(summary),
            *schema_sections(summary.get("schema")),
            *further_figures(evidence, metric),
            *prediction_sections(evidence, summary["delivered"]["vectors"]),
        ],
        renderer,
    )
    size = f"{graph['nodes']:,} nodes and {graph['edges']:,} edges"
    if schema := summary.get("schema"):
        size = (
            f"{graph['nodes']:,} nodes and {sum(r['edges'] for r in schema['edge_types']):,} edges"
        )
    label = summary["label"] or "links"
    if database := summary.get("database"):
        label, size = (
            database["forecast"] or label,
            f"{graph['nodes']:,} examples of {database['entity']}",
        )
    of_edges = " of the edges," * (summary.get("cases") == "edges")
    return render_page(
        title=f"Seesaw: {graph['name']}",
        subtitle=f"Predicting {label}{of_edges} on {size}.",
        sentences=summary["verdict"],
        lead=lead,
        sections=[*sections, leaderboard_table(summary)],
        drawings=drawings,
        run=summary,
    )
