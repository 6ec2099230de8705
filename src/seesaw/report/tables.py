"""Results as rows of text, the same for the terminal and for pages."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from seesaw.tasks.metrics import METRIC_TITLES

_ARM_COLUMNS = ("encoder", "method", "aggregation", "augmentation", "ratio", "dim", "rank")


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
    second = "roc_auc" if summary["task"] == "links" else "macro_f1"
    arms, columns = over_seeds(results, metric), {}
    for key in _ARM_COLUMNS:
        if key == "ratio" and key in arms.columns:
            columns["attributes"] = [ratio_name(ratio) for ratio in arms[key]]
        elif key in arms.columns:
            columns[key] = [str(value) for value in arms[key]]
    scores = {
        "validation": f"val_{metric}",
        "test": metric,
        f"test {METRIC_TITLES[second]}": second,
    }
    for title, name in scores.items():
        spreads = over_seeds(results, name).select("mean", "std").rows()
        columns[title] = [mean_and_spread(mean, std, seeds) for mean, std in spreads]
    if "encoder" in arms.columns:
        keys = ["encoder", "method"]
        gains = arms.join(
            over_seeds(results, "gain_over_graph_free"), keys, "left", maintain_order="left"
        )
        columns["gain"] = ["-" if g is None else f"{100 * g:+.1f}" for g in gains["mean_right"]]
        remark = "The gain is in test points over the same encoder's graph-free model."
    else:
        ratios = over_seeds(results, "effective_dimension_ratio")["mean"]
        columns["EDR"] = [f"{ratio:.1%}" for ratio in ratios]
        columns["RankMe"] = [f"{rank:.1f}" for rank in over_seeds(results, "rankme")["mean"]]
        tolerance = results.filter(metric="rank_tolerance")["value"][0]
        remark = (
            "EDR, the effective dimension ratio, is the share of singular values above "
            f"{tolerance:.1e} of the largest."
        )
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return TextTable("Results", f"{_scores_caption(summary)} {remark}", list(columns), rows)


def _scores_caption(summary: dict[str, Any]) -> str:
    seeds = len(summary["seeds"])
    over = f"mean ± standard deviation over {seeds} seeds" if seeds > 1 else "one seed"
    return f"Scores are {METRIC_TITLES[summary['metric']]} in percent, {over}."
