"""The report of a comparison."""

from typing import Any

from seesaw.automl.evidence import Evidence
from seesaw.report.database import database_sections
from seesaw.report.drawing import drawn_or_excused
from seesaw.report.methods import backtest_section, further_figures, leaderboard
from seesaw.report.pages import render_page
from seesaw.report.predictions import example_sections, importance_section, score_sections
from seesaw.report.renderer import Renderer
from seesaw.report.schema import schema_sections
from seesaw.report.tables import (
    TextTable,
    best_table,
    leaderboard_table,
    left_out_table,
    settings_table,
    what_is_predicted,
)
from seesaw.tasks.metrics import METRICS


def comparison_page(summary: dict[str, Any], evidence: Evidence, renderer: Renderer) -> str:
    """Return the answer, the evidence for it, what the model rests on, and then the rest."""
    metric, ran = (
        METRICS[summary["metric"]],
        {e["method"]: e["name"] for e in summary["leaderboard"]},
    )
    (lead, *sections), drawings = drawn_or_excused(
        lambda: [
            leaderboard(evidence, metric) or best_table(summary),
            *backtest_section(summary, metric),
            *_if_any(left_out_table(summary)),
            *score_sections(evidence),
            *importance_section(summary),
            *database_sections(summary),
            *schema_sections(summary.get("schema")),
            *further_figures(evidence, metric),
            *example_sections(evidence, ran.get(summary["delivered"]["vectors"])),
        ],
        renderer,
    )
    return render_page(
        title=f"Seesaw: {summary['graph']['name']}",
        subtitle=what_is_predicted(summary),
        sentences=summary["verdict"],
        lead=lead,
        sections=[*sections, leaderboard_table(summary), *_if_any(settings_table(summary))],
        drawings=drawings,
        run=summary,
    )


def _if_any(table: TextTable) -> list[TextTable]:
    return [table] if table.rows else []
