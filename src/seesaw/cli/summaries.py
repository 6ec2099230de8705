"""Each command's result, as it is printed."""

from pathlib import Path
from typing import Any

import seesaw
from seesaw.cli.display import say, show_table

_MOST_CLASSES_SHOWN = _MOST_RELATIONS_SHOWN = 15
_ROWS_OF_TIME, _LONGEST_BAR = 10, 40


def show_comparison(result: "seesaw.Result", folder: Path) -> None:
    from seesaw.report.tables import backtest_table, leaderboard_table

    table = leaderboard_table(result.summary)
    show_table(table.header, table.rows)
    say("", table.caption, "", f"Winner: {result.winner}", *result.verdict, "")
    if rows := result.summary.get("database", {}).get("features"):
        show_table(["share", "feature"], [[f"{row['value']:.1%}", row["name"]] for row in rows[:8]])
        say("")
    elif len(rows := [row for row in result.summary["importance"][:5] if row["value"]]) > 1:
        # The edges as a whole are not among them, and may matter far more.
        kinds = " and ".join(sorted({f"{row['kind']}s" for row in rows}))
        first, *names = (row["name"] for row in rows)
        say(f"Of the {kinds}, {first} matters most, and then {', '.join(names)}.", "")
    if "backtest" in result.summary:
        table = backtest_table(result.summary)
        show_table(table.header, table.rows)
        say("", table.caption, "")
    headline = result.summary["headline"]
    say(f"What to use: {headline['use']}", f"How good it is: {headline['quality']}")
    say(f"Beware: {headline['caution']}", "")
    more = "schema.toml, " * ("database" in result.summary)
    more += "splits.csv, " * (result.splits is not None)
    more += "examples.csv, forecast.csv, " * (result.forecast is not None)
    predictions = "predictions/" if result._comparison.is_spread else "predictions.csv"
    say(
        f"Wrote report.html, results.json, {predictions}, {more}embeddings.npz and model/ in "
        f"{folder}"
    )


def show_study(study: "seesaw.Study", folder: Path) -> None:
    from seesaw.report.tables import study_table

    table = study_table(study.results, study.summary)
    show_table(table.header, table.rows)
    say("", table.caption, "", *study.findings, "")
    say(f"Wrote report.html, results.csv, results.json, the tables and the figures in {folder}")


def show_methods() -> None:
    uses = ("edges", "direction", "attributes", "labels", "types", "time")
    rows = (
        [row["method"], row["family"], ", ".join(use for use in uses if row[use]), row["summary"]]
        for row in seesaw.methods().iter_rows(named=True)
    )
    show_table(["method", "family", "uses", "what it is"], rows)
    say(
        "",
        "Change a method with NAME:KEY=VALUE, as in gcn:aggregation=none or deepwalk:rank=8. "
        "Join two with +, as in deepwalk+grace. Add Correct and Smooth with smooth=true.",
    )


def show_inspection(facts: dict[str, Any]) -> None:
    degree, rank = facts["degree"], facts["attribute_rank"]
    rows = [[key, f"{facts[key]:,}"] for key in ("nodes", "edges", "isolated", "components")]
    rows.append(
        ["degree", f"mean {degree['mean']:.1f}, median {degree['median']:g}, max {degree['max']:,}"]
    )
    rows.append(["attributes", f"{facts['attributes']:,}"])
    if rank:
        measured = f"on {rank['rows']:,} nodes, tolerance {rank['tolerance']:.1e}"
        rows.append(
            ["attribute rank", f"{rank['rank']:,} ({measured}); RankMe {rank['rankme']:.1f}"]
        )
    if classes := facts["classes"]:
        sizes = [f"{name}: {size:,}" for name, size in classes.items()]
        more = ", ..." if len(sizes) > _MOST_CLASSES_SHOWN else ""
        rows.append(["classes", f"{len(sizes):,} ({', '.join(sizes[:_MOST_CLASSES_SHOWN])}{more})"])
    for measure, value in (facts["homophily"] or {}).items():
        name = measure.replace("_", " ") if "_" in measure else f"{measure} homophily"
        rows.append([name, f"{value:.3f}"])
    show_table(["graph", facts["name"]], rows)
    if facts["schema"]:
        _show_schema(facts["schema"])
    say("", "The paper's guide, applied to this graph:")
    favoured = {"gnn": "a GNN", "shallow": "a shallow embedding", None: "no advice"}
    for rule in facts["guide"]:
        say(f"- {rule['question'].capitalize()}: {favoured[rule['favours']]}, {rule['reason']}")
    say(facts["guide_caveat"])


def _show_schema(schema: dict[str, Any]) -> None:
    from seesaw.data.times import shown

    sizes = {
        kind["name"]: f"{kind['name'] or 'nodes'} ({kind['nodes']:,})"
        for kind in schema["node_types"]
    }
    relations = schema["edge_types"]
    rows = [
        [sizes[each["source"]], f"-[{each['type']}]->", sizes[each["target"]], f"{each['edges']:,}"]
        for each in relations[:_MOST_RELATIONS_SHOWN]
    ]
    say("")
    show_table(["from", "type", "to", "edges"], rows)
    if more := relations[_MOST_RELATIONS_SHOWN:]:
        say(f"There are {len(more):,} more relations.")
    if line := schema["timeline"]:
        step = -(-len(line["counts"]) // _ROWS_OF_TIME)
        starts = range(0, len(line["counts"]), step)
        counts = [sum(line["counts"][first : first + step]) for first in starts]
        rows = [
            [
                shown(line["borders"][first], line["are_dates"]),
                f"{count:,}",
                "#" * round(_LONGEST_BAR * count / max(counts)),
            ]
            for first, count in zip(starts, counts, strict=True)
        ]
        say("")
        show_table(["from", line["of"], ""], rows)
