"""Each command's result, as it is printed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import seesaw
from seesaw.cli.display import say, show_table, table_lines

_MOST_CLASSES_SHOWN = _MOST_RELATIONS_SHOWN = 15
_MOST_WORDS, _MOST_SENTENCES, _MOST_PERIODS = 235, 5, 9
_ROWS_OF_TIME, _LONGEST_BAR = 10, 40


def show_comparison(result: "seesaw.Result", folder: Path, *, verbose: bool = False) -> None:
    """Print the result on one screen or, if `verbose`, with every method and the whole verdict."""
    from seesaw.report import tables

    summary = result.summary
    table = (tables.leaderboard_table if verbose else tables.best_table)(summary)
    winner = next(e["name"] for e in summary["leaderboard"] if e["method"] == result.winner)
    first = [tables.what_is_predicted(summary), "", *table_lines(table.header, table.rows), ""]
    first += [table.caption, f"Winner: {winner}", ""]
    last = [*tables.closing_lines(summary["headline"]), "", _files(result, folder)]
    if "backtest" in summary:
        table = tables.backtest_table(summary)
        rows = table.rows if verbose else table.rows[-_MOST_PERIODS:]
        last[:0] = [*table_lines(table.header, rows), "", table.caption, ""]
    if verbose:
        middle = [*result.verdict, *_inputs(summary, 8)]
    else:
        told = [*summary["matters"][:2], *_inputs(summary, 3), *summary["matters"][2:]]
        middle = _within(_MOST_WORDS - _words([*first, *last]), told)
    say(*first, *middle, *[""] * bool(middle), *last)


def _words(lines: list[str]) -> int:
    return sum(len(line.split()) for line in lines)


def _within(words: int, sentences: list[str]) -> list[str]:
    """Return the earliest sentences that fit in so many words."""
    taken: list[str] = []
    for sentence in sentences:
        if len(taken) < _MOST_SENTENCES and _words([*taken, sentence]) <= words:
            taken.append(sentence)
    return taken


def _inputs(summary: dict[str, Any], most: int) -> Iterator[str]:
    if rows := summary.get("database", {}).get("features", [])[1:most]:  # the verdict has the first
        shares = "; ".join(f"{row['name']} ({row['value']:.0%})" for row in rows)
        yield f"The next strongest features: {shares}."
    elif len(rows := [row for row in summary["importance"][:most] if row["value"]]) > 1:
        # The edges as a whole are not among them, and may matter far more.
        kinds = " and ".join(sorted({f"{row['kind']}s" for row in rows}))
        first, *names = (row["name"] for row in rows)
        yield f"Of the {kinds}, {first} matters most, and then {', '.join(names)}."


def _files(result: "seesaw.Result", folder: Path) -> str:
    more = "schema.toml, " * ("database" in result.summary)
    more += "splits.csv, " * (result.splits is not None)
    more += "examples.csv, forecast.csv, " * (result.forecast is not None)
    predictions = "predictions/" if result._comparison.is_spread else "predictions.csv"
    return (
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
        [
            "degree",
            f"mean {degree['mean']:.1f}, median {degree['median']:,.0f}, max {degree['max']:,}",
        ]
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
