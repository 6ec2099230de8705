"""Results as rows of text, the same for the terminal and for pages."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from seesaw.tasks.metrics import METRIC_TITLES

_ARM_COLUMNS = ("method", "aggregation", "augmentation", "ratio", "dim", "rank")


@dataclass(frozen=True)
class TextTable:
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]


def mean_and_spread(mean: float | None, std: float | None, seeds: int) -> str:
    if mean is None:
        return "-"
    return f"{100 * mean:.1f}" + (f" ± {100 * (std or 0):.1f}" if seeds > 1 else "")


def ratio_name(ratio: float) -> str:
    return f"{100 * ratio:g}%"


def leaderboard_table(summary: dict[str, Any]) -> TextTable:
    seeds, rows = len(summary["seeds"]), []
    for entry in summary["leaderboard"]:
        ran = entry["status"] == "ok"
        rows.append(
            [
                entry["method"],
                entry["family"],
                *(mean_and_spread(**entry[part], seeds=seeds) for part in ("val", "test")),
                f"{entry['seconds']:.1f}" if ran else "-",
                f"{entry['effective_rank']}/{entry['dim']}" if ran else "-",
                ("" if ran else f"{entry['status']}: ") + "; ".join(entry["notes"]),
            ]
        )
    return TextTable(
        "Leaderboard",
        f"{_scores_caption(summary)} Ordered by validation. Seconds cover all seeds, and count "
        "a shared or cached step at what it first took.",
        ["method", "family", "validation", "test", "seconds", "effective rank", "notes"],
        rows,
    )


def over_seeds(results: pl.DataFrame, metric: str) -> pl.DataFrame:
    """The `mean` and `std` of one metric for each arm, in the order in which they ran."""
    rows = results.filter(pl.col("metric") == metric)
    keys = [c for c in rows.columns if c not in ("seed", "metric", "value")]
    value = pl.col("value")
    return rows.group_by(keys, maintain_order=True).agg(
        mean=value.mean(), std=value.std().fill_null(0)
    )


def study_table(results: pl.DataFrame, summary: dict[str, Any]) -> TextTable:
    metric, seeds = summary["metric"], len(summary["seeds"])
    keys = [column for column in _ARM_COLUMNS if column in results.columns]
    second = "roc_auc" if summary["task"] == "links" else "macro_f1"
    scores = [
        over_seeds(results, name).select("mean", "std").rows()
        for name in (f"val_{metric}", metric, second)
    ]
    ratios, rankmes = (
        over_seeds(results, name)["mean"] for name in ("effective_dimension_ratio", "rankme")
    )
    rows = [
        [
            *(ratio_name(value) if key == "ratio" else str(value) for key, value in arm.items()),
            *(mean_and_spread(column[index][0], column[index][1], seeds) for column in scores),
            f"{ratios[index]:.1%}",
            f"{rankmes[index]:.1f}",
        ]
        for index, arm in enumerate(over_seeds(results, metric).select(keys).to_dicts())
    ]
    tolerance = results.filter(pl.col("metric") == "rank_tolerance")["value"][0]
    return TextTable(
        "Results",
        f"{_scores_caption(summary)} EDR, the effective dimension ratio, is the share of singular "
        f"values above {tolerance:.1e} of the largest.",
        [
            *("attributes" if key == "ratio" else key for key in keys),
            "validation",
            "test",
            f"test {METRIC_TITLES[second]}",
            "EDR",
            "RankMe",
        ],
        rows,
    )


def _scores_caption(summary: dict[str, Any]) -> str:
    seeds = len(summary["seeds"])
    over = f"mean ± standard deviation over {seeds} seeds" if seeds > 1 else "one seed"
    return f"Scores are {METRIC_TITLES[summary['metric']]} in percent, {over}."
