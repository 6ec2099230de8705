"""Results as rows of text, the same for the terminal and for pages."""

import re
from dataclasses import dataclass
from typing import Any, cast

import polars as pl

from seesaw.automl.leaderboard import Status
from seesaw.data.database import schema_rows
from seesaw.errors import counted
from seesaw.numerals import written
from seesaw.tasks.base import StudiedTask
from seesaw.tasks.catalogue import TASKS
from seesaw.tasks.metrics import METRICS, Metric

_MOST_RELATIONS, _MOST_ABSENT, _BEST = 16, 8, 4
_ARM_COLUMNS = ("encoder", "method", "aggregation", "augmentation", "ratio", "dim", "rank")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"±": r"$\pm$", "\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}"}
)


@dataclass(frozen=True)
class TextTable:
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    is_wide: bool = False  # it takes the page's whole width, however few its columns

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        cells = ([re.sub(r"[\\|*_<\[`&]", r"\\\g<0>", cell) for cell in line] for line in lines)
        return "".join(f"| {' | '.join(line)} |\n" for line in cells) + f"\n{self.caption}\n"

    def latex(self) -> str:
        """Return the table as LaTeX, for the booktabs package."""
        head, *rows = (
            " & ".join(cell.translate(_LATEX) for cell in line) + r" \\"
            for line in (self.header, *self.rows)
        )
        lines = [
            r"\begin{table}",
            rf"\caption{{{self.caption.translate(_LATEX)}}}",
            rf"\begin{{tabular}}{{{'l' * len(self.header)}}}",
            *(r"\toprule", head, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def mean_and_spread(
    mean: float | None, std: float | None, seeds: int, metric: Metric = METRICS["accuracy"]
) -> str:
    if mean is None:
        return "-"
    return metric.text(mean) + (f" ± {metric.text(std or 0)}" if seeds > 1 else "")


def ratio_name(ratio: float) -> str:
    return f"{100 * ratio:g}%"


def leaderboard_table(summary: dict[str, Any]) -> TextTable:
    metric, criteria = METRICS[summary["metric"]], TASKS[summary["task"]].criteria
    further = [(f"val_{criterion.part}", METRICS[criterion.metric]) for criterion in criteria]
    scored = [("val", metric), *further, ("test", metric)]
    weights, rows = summary["delivered"]["members"], []
    absent: dict[str, list[str]] = {}
    for entry in summary["leaderboard"]:
        if not entry["seeds"]:
            why = f"{entry['status'].capitalize()} ({entry['notes'][0].rstrip('.')})"
            absent.setdefault(why, []).append(entry["name"])
            continue
        notes = [entry["status"]] * (entry["status"] != Status.OK) + entry["notes"]
        if entry["settings_tried"] > 1:
            notes.append(f"best of {entry['settings_tried']} settings")
        rows.append(
            [
                entry["name"],
                entry["family"],
                *(
                    mean_and_spread(**entry[part], seeds=entry["seeds"], metric=m)
                    for part, m in scored
                ),
                f"{entry['seconds']:.1f}",
                f"{entry['effective_rank']}/{entry['dim']}" if entry["dim"] else "-",
                f"{weights[entry['method']]:.0%}" if entry["method"] in weights else "",
                "; ".join(notes),
            ]
        )
    order = "validation" + "".join(f" plus {c.part}, {c.meaning}" for c in criteria)
    is_cut = any(entry["status"] == Status.CUT_SHORT for entry in summary["leaderboard"])
    caption = [
        f"Scores are {metric.title}{'' if metric.is_error else ' in percent'}, ± the standard "
        f"deviation over seeds, ordered by {order}. Seconds are for one seed, and count a cached "
        "step at what it first took. The rank is the dimensions in use, and the weight is in the "
        "delivered model.",
        delivered_size(summary["delivered"]),
        *["What was cut short ran out of time."] * is_cut,
        *(f"{why}: {_first_few(methods)}." for why, methods in absent.items()),
    ]
    header = ["method", "family", "validation", *(c.part for c in criteria), "test", "seconds"]
    return TextTable("Every method", " ".join(caption), [*header, "rank", "weight", "notes"], rows)


def best_table(summary: dict[str, Any]) -> TextTable:
    """Return the best few methods, and the rule to beat."""
    metric, weights = METRICS[summary["metric"]], summary["delivered"]["members"]
    ran = [entry for entry in summary["leaderboard"] if entry["seeds"]]
    # The winner, then the members by their weight, and then the next best.
    best = ran[:1] + sorted(ran[1:], key=lambda entry: -weights.get(entry["method"], 0))
    shown = [e for e in ran if e in best[:_BEST] or e["method"] == summary["rival"]]
    rows = [
        [
            entry["name"],
            *(mean_and_spread(entry[part]["mean"], None, 1, metric) for part in ("val", "test")),
            f"{weights[entry['method']]:.0%}" if entry["method"] in weights else "",
            "to beat" if entry["method"] == summary["rival"] else "",
        ]
        for entry in shown
    ]
    caption = f"Scores are {metric.title}{'' if metric.is_error else ' in percent'}."
    if len(shown) < len(ran):
        caption += f" The report has all {len(ran)} methods."
    return TextTable(
        "The best methods", caption, ["method", "validation", "test", "weight", ""], rows
    )


def settings_table(summary: dict[str, Any]) -> TextTable:
    """Return how to ask for each method that ran under another name, or with other settings."""
    rows = [
        [entry["name"], ":".join([entry["method"], *map(_assignment, entry["settings"].items())])]
        for entry in summary["leaderboard"]
        if entry["seeds"] and (entry["name"] != entry["method"] or entry["settings"])
    ]
    caption = "To train one of these by itself, name it among the methods as it stands here."
    return TextTable("Settings", caption, ["method", "in full"], rows, is_wide=True)


def _assignment(setting: tuple[str, object]) -> str:
    key, value = setting
    return f"{key}={str(value).lower() if isinstance(value, bool) else value}"


def left_out_table(summary: dict[str, Any]) -> TextTable:
    facts = (getattr(note, "facts", {}) for note in summary["notes"])
    rows = [
        [column, str(own["reason"])]
        for own in facts
        if "reason" in own
        for column in own.get("columns") or filter(None, [own.get("column")])
    ]
    caption = (
        "The model and its score do without these. The notes below say how to put back one that "
        "is known whenever you predict."
    )
    return TextTable("Left out as possible leaks", caption, ["input", "why"], rows, is_wide=True)


def what_is_predicted(summary: dict[str, Any]) -> str:
    graph, label = summary["graph"], summary["label"]
    if database := summary.get("database"):
        if label is None:
            return f"Predicting {database['forecast']} for {database['entity']}."
        examples = counted(graph["nodes"], "example")
        return f"Predicting {database['forecast'] or label} for {examples} of {database['entity']}."
    schema = summary.get("schema")
    edges = sum(each["edges"] for each in schema["edge_types"]) if schema else graph["edges"]
    nodes, edges = counted(graph["nodes"], "node"), counted(edges, "edge")
    if label is None:
        return f"Predicting new links between {nodes}, from {edges}."
    if long := summary.get("long_log"):
        return f"Predicting {label} for {long['rows']:,} edges, from a sample of {edges}."
    if summary.get("cases") == "edges":
        return f"Predicting {label} for {edges} between {nodes}."
    return f"Predicting {label} on {nodes} with {edges}."


def _first_few(methods: list[str]) -> str:
    more = len(methods) - _MOST_ABSENT
    return ", ".join(methods[:_MOST_ABSENT]) + f" and {more} more in results.json" * (more > 0)


def delivered_size(delivered: dict[str, Any]) -> str:
    size = counted(delivered["parameters"], "parameter")
    text = f"That has {size} in {written(delivered['bytes'] / 1e6, 2)} MB"
    if names := delivered.get("pretrained"):
        text += f", besides its copy of {' and '.join(names)}"
    seconds = delivered.get("predict_seconds")
    return text + ("." if seconds is None else f", and took {written(seconds, 2)} s to predict.")


def relations_table(schema: dict[str, Any]) -> TextTable:
    relations = schema["edge_types"]
    rows = [
        [
            each["source"] or "node",
            each["type"] or "-",
            each["target"] or "node",
            f"{each['edges']:,}",
        ]
        for each in relations[:_MOST_RELATIONS]
    ]
    caption = "The commonest come first."
    caption += f" There are {len(relations) - len(rows):,} more." * (len(relations) > len(rows))
    return TextTable("Relations", caption, ["from", "type", "to", "edges"], rows)


def backtest_table(summary: dict[str, Any]) -> TextTable:
    found, metric = summary["backtest"], METRICS[summary["metric"]]
    rows = [*found["periods"], *([{"start": "all"} | found["all"]] if found["all"] else [])]
    lines = [
        [row["start"], f"{row['examples']:,}"]
        + ["-" if row[key] is None else metric.text(row[key]) for key in ("model", "rival")]
        for row in rows
    ]
    caption = (
        f"The {metric.title} in each period, of the model as trained on what was known before it."
    )
    return TextTable(
        "Backtest", caption, ["from", "examples", "model", found["rival"] or "rule"], lines
    )


def database_table(database: dict[str, Any]) -> TextTable:
    rows = schema_rows(database)
    caption = (
        "A table with no rows is a key that only other tables hold. schema.toml has all this, to "
        "correct and give back."
    )
    return TextTable("Tables", caption, rows.columns, list(map(list, rows.rows())))


def over_seeds(results: pl.DataFrame, metric: str) -> pl.DataFrame:
    """Return the `mean` and `std` of one metric for each arm, in the order in which they ran."""
    rows = results.filter(pl.col("metric") == metric)
    keys = [c for c in rows.columns if c not in ("seed", "metric", "value")]
    value = pl.col("value")
    return rows.group_by(keys, maintain_order=True).agg(
        mean=value.mean(), std=value.std().fill_null(0)
    )


def study_table(results: pl.DataFrame, summary: dict[str, Any]) -> TextTable:
    metric, seeds = summary["metric"], len(summary["seeds"])
    second = cast(StudiedTask, TASKS[summary["task"]]).study_metrics[1]
    arms, columns = over_seeds(results, metric), {}
    for key in _ARM_COLUMNS:
        if key == "ratio" and key in arms.columns:
            columns["attributes"] = [ratio_name(ratio) for ratio in arms[key]]
        elif key in arms.columns:
            columns[key] = [str(value) for value in arms[key]]
    scores = {
        "validation": f"val_{metric}",
        "test": metric,
        f"test {METRICS[second].title}": second,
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
    return f"Scores are {METRICS[summary['metric']].title} in percent, {over}."


def closing_lines(headline: dict[str, str]) -> list[str]:
    titles = {"use": "What to use", "quality": "How good it is", "caution": "Beware"}
    return [f"{title}: {headline[key]}" for key, title in titles.items() if headline[key]]
