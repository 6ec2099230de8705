"""The stored results as Markdown tables, with the paper's figure in brackets."""

import json
import re
from functools import cache

import polars as pl

from reproduction import paper
from reproduction.jobs import JOBS, RESULTS, TABLE_GRAPHS

RATIOS = {"100%": 1.0, "1%": 0.01, "0.01%": 0.0001}
TABLE_5_ROWS = {
    "mlp": "frozen",
    "finetune": "fine-tuned",
    "sage": "frozen with a GNN",
    "granet:preset=paper": "GraNet, the paper's recipe",
    "granet:edge_epochs=0": "GraNet, with self-training",
    "granet-inside": "the same, with messages inside the encoder",
    "granet": "GraNet, after tuning on the edges",
}
TABLE_5_GRAPHS = ("facebook_pages", "citeseer_m10", "movie_posters")
EDR = "effective_dimension_ratio"
DIFFERENCE = r"([+-][\d.]+ ± [\d.]+) points"  # as a finding words it


@cache
def results(job: str) -> pl.DataFrame:
    return pl.read_csv(RESULTS / f"{job}.csv", infer_schema_length=None)


def summary(job: str) -> dict:
    return json.loads((RESULTS / f"{job}.json").read_text(encoding="utf-8"))


def percents(job: str, **where) -> pl.Series:
    return 100 * results(job).filter(**where)["value"]


def cell(job: str, theirs: float | str | None = None, **where) -> str:
    values = percents(job, **where)
    if values.is_empty():
        return "-"
    ours = f"{values.mean():.1f}" + (f" ± {values.std():.1f}" if len(values) > 1 else "")
    if theirs is None:
        return ours
    return f"{ours} ({theirs})" if isinstance(theirs, str) else f"{ours} ({theirs:.1f})"


def markdown(header, rows) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def _distinct(job: str, column: str) -> list:
    return results(job)[column].drop_nulls().unique(maintain_order=True).to_list()


def _differences(table: dict, metric: str) -> dict[tuple[str, str], float]:
    return {
        (graph, method): percents(f"paradigms-{graph}", method=method, metric=metric).mean()
        - theirs
        for graph in TABLE_GRAPHS
        for method, theirs in zip(paper.METHODS, table[graph], strict=True)
        if theirs is not None
    }


def paradigms(table: dict, metric: str) -> str:
    gaps = _differences(table, metric)

    def marked(graph: str, method: str, theirs: float | None) -> str:
        text = cell(f"paradigms-{graph}", theirs or "OOM", method=method, metric=metric)
        return f"*{text}*" if gaps.get((graph, method), 0) < 0 else text

    rows = [
        [graph, *(marked(graph, *pair) for pair in zip(paper.METHODS, table[graph], strict=True))]
        for graph in TABLE_GRAPHS
    ]
    (graph, method), worst = min(gaps.items(), key=lambda item: item[1])
    far_below = sum(gap < -2 for gap in gaps.values())
    tally = (
        f"{sum(gap >= 0 for gap in gaps.values())} of {len(gaps)} cells are at or above the "
        f"paper's, and the mean difference is {sum(gaps.values()) / len(gaps):+.1f} points. "
        f"{far_below or 'None'} {'are' if far_below > 1 else 'is'} more than 2 points below. "
        f"The furthest below is `{method}` on {graph}, by {-worst:.1f} points."
    )
    return f"{markdown(['', *paper.METHODS], rows)}\n\n{tally}"


def cost() -> str:
    jobs = [f"paradigms-{graph}" for graph in TABLE_GRAPHS]
    seconds = pl.concat(results(job).filter(metric="seconds")["value"] for job in jobs)
    peak = max(summary(job)["peak_bytes"] for job in jobs) / 1e9
    return (
        f"The {len(seconds)} trials took {seconds.mean():.0f} s each on average and "
        f"{seconds.max():.0f} s at most, and no run needed more than {peak:.1f} GB."
    )


def links() -> str:
    rows = []
    for graph, best in paper.BEST_HITS.items():
        job = f"paradigms-{graph}-links"
        rows.append([graph, *(cell(job, method=m, metric="hits@50") for m in paper.METHODS), best])
    return markdown(["", *paper.METHODS, "the authors' best"], rows)


def by_ratio(job: str, theirs: dict | None = None, arm: str = "method") -> str:
    metrics = (summary(job)["metric"], EDR)
    columns = [(name, ratio, metric) for name, ratio in RATIOS.items() for metric in metrics]
    rows = []
    for name in _distinct(job, arm):
        reported = (theirs or {}).get(name, [None] * len(columns))
        pairs = zip(columns, reported, strict=True)
        rows.append(
            [name, *(cell(job, t, ratio=r, metric=m, **{arm: name}) for (_, r, m), t in pairs)]
        )
    return markdown(["", *(f"{n}: {'EDR' if m == EDR else m}" for n, _, m in columns)], rows)


def rank(job: str) -> str:
    sizes, rows = _distinct(job, "dim"), []
    for method in _distinct(job, "method"):
        for bound in sizes:
            arm = {"method": method, "rank": bound}
            scores = [cell(job, metric="accuracy", ratio=1, dim=dim, **arm) for dim in sizes]
            widest = results(job).filter(metric="effective_rank", dim=sizes[-1], **arm)
            rows.append([method, bound, *scores, " / ".join(f"{r:.0f}" for r in widest["value"])])
    return markdown(["", "bound", *(f"width {dim}" for dim in sizes), "rank reached"], rows)


def extremes(*graphs: str) -> str:
    columns = [(g, side) for g in ("heterophilic", "homophilic") for side in ("with", "without")]
    rows = [
        [graph, method]
        + [
            cell(
                f"aggregation-{graph}",
                method=method,
                metric="group_accuracy",
                group=g,
                aggregation=s,
            )
            for g, s in columns
        ]
        for graph in graphs
        for method in _distinct(f"aggregation-{graph}", "method")
    ]
    return markdown(["", "", *(", ".join(column) for column in columns)], rows)


def cumulative() -> str:
    rows = []
    for (method, side), reported in paper.TABLES_6_AND_7.items():
        arm = {"method": method, "aggregation": side, "metric": "cumulative_accuracy"}
        pairs = zip(paper.HOMOPHILY, reported, strict=True)
        rows.append(
            [
                f"{method}, {side}",
                *(cell("aggregation-squirrel", t, homophily=h, **arm) for h, t in pairs),
            ]
        )
    return markdown(["homophily up to", *paper.HOMOPHILY], rows)


def degree() -> str:
    columns = [(name, group) for name in ("100%", "1%") for group in ("high degree", "low degree")]
    rows = [
        [graph]
        + [
            cell(
                f"degree-{graph}", theirs, metric="group_accuracy", ratio=RATIOS[name], group=group
            )
            for (name, group), theirs in zip(columns, reported, strict=True)
        ]
        for graph, reported in paper.TABLE_4.items()
    ]
    return markdown(["", *(": ".join(column) for column in columns)], rows)


def encoders(*jobs: str) -> str:
    """Test accuracy, and in brackets the gain over that encoder's graph-free model."""
    names = {name: job for job in jobs for name in _distinct(job, "encoder")}

    def scored(method: str, encoder: str) -> str:
        job = names[encoder]
        gains = percents(job, method=method, encoder=encoder, metric="gain_over_graph_free")
        gain = f"{gains.mean():+.1f}" if len(gains) else None
        return cell(job, gain, method=method, encoder=encoder, metric="accuracy")

    methods = [method for method in _distinct(jobs[0], "method") if method != "all"]
    return markdown(["", *names], [[m, *(scored(m, name) for name in names)] for m in methods])


def _plain(method: str) -> str:
    """Return a method's name without the settings that only shorten it."""
    return re.sub(r":(work|blocks)=\d+", "", method)


def table_5() -> str:
    """Test accuracy on each graph's first encoder, which is the pretrained one."""
    jobs = [f"granet-{graph}" for graph in TABLE_5_GRAPHS]

    def scored(job: str, method: str) -> str:
        name = next((each for each in _distinct(job, "method") if _plain(each) == method), method)
        return cell(job, method=name, metric="accuracy")

    rows = [
        [f"{title}: `{method}`", *(scored(job, method) for job in jobs)]
        for method, title in TABLE_5_ROWS.items()
    ]
    titles = (f"{job.removeprefix('granet-')}, {_distinct(job, 'encoder')[0]}" for job in jobs)
    return markdown(["", *titles], rows)


def joint_gains() -> str:
    """Return what each method's joint stage gains, and how often validation kept it."""
    rows = []
    for graph, finding in _findings("GraNet's joint stage"):
        method, gain = finding["evidence"].split()[0], re.findall(DIFFERENCE, finding["evidence"])
        kept = percents(f"granet-{graph}", method=method, metric="kept_update") > 0
        rows.append(
            (graph, finding, [f"`{_plain(method)}`", *gain, f"{kept.sum()} of {len(kept)}"])
        )
    return _claim_table(["method", "gain", "kept"], rows)


def _findings(claim: str) -> list[tuple[str, dict]]:
    return [
        (job.name.removeprefix(f"{job.study}-"), finding)
        for job in JOBS
        for finding in summary(job.name)["findings"]
        if finding["claim"].startswith(claim) and "vgg16" not in job.name
    ]


def _encoder(finding: dict) -> str:
    return "".join(f", {name}" for name in re.findall(r" on (\S+) \(", finding["claim"]))


def findings(claim: str) -> str:
    return "\n".join(
        f"- On {graph}{_encoder(finding)} the claim **{finding['answer']}**: {finding['evidence']}."
        for graph, finding in _findings(claim)
    )


def answers(claim: str) -> str:
    """Return the predicate of a sentence about a claim, such as "holds on cora and dblp"."""
    graphs: dict[str, list[str]] = {}
    for graph, finding in _findings(claim):
        graphs.setdefault(finding["answer"], []).append(graph)
    return _listed([f"{answer} on {_listed(names)}" for answer, names in graphs.items()])


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _claim_table(header: list[str], rows: list[tuple[str, dict, list[str]]]) -> str:
    """Return a table with a row for each finding: its graph, the given cells and its answer."""
    if any(len(cells) != len(header) for *_, cells in rows):
        raise ValueError(f"The findings are no longer worded to fill the columns {header}.")
    lines = [[graph + _encoder(found), *cells, found["answer"]] for graph, found, cells in rows]
    return markdown(["", *header, "the claim"], lines)


def differences(claim: str, *titles: str) -> str:
    """Return the paired differences in each finding, which `titles` name in order."""
    rows = [(graph, f, re.findall(DIFFERENCE, f["evidence"])) for graph, f in _findings(claim)]
    return _claim_table(list(titles), rows)


def aggregation_gains() -> str:
    rows = []
    for graph, finding in _findings("Observation 4"):
        method = re.findall(r"^for (\S+),", finding["evidence"])
        rows.append((graph, finding, method + re.findall(DIFFERENCE, finding["evidence"])))
    return _claim_table(["method", "gain, heterophilic tenth", "gain, homophilic tenth"], rows)


def leads(*rivals: str) -> str:
    """Return the lead of each form of GraNet over each rival."""
    rows = []
    for graph, finding in _findings("GraNet's Table 5"):
        text = finding["evidence"]
        pairs = re.findall(DIFFERENCE + r" against ([^,]+)", text)
        over = {_plain(name): lead for lead, name in pairs}
        rows.append(
            (graph, finding, [f"`{_plain(text.split()[0])}`", *(over.get(r, "-") for r in rivals)])
        )
    return _claim_table(["method", *(f"over `{rival}`" for rival in rivals)], rows)


def standing(*claims: str) -> str:
    rows = []
    for claim in claims:
        found = [finding for _, finding in _findings(claim)]
        answers = [finding["answer"] for finding in found]
        counts = [answers.count(a) for a in ("holds", "is not settled", "does not hold")]
        mark = "reproduced" if counts[0] == len(found) else "partly reproduced"
        title = re.sub(r" on \S+ \(", " (", found[0]["claim"])  # less the encoder's name
        rows.append([title, f"**{mark if counts[0] else 'not reproduced'}**", *counts])
    return markdown(["Claim", "outcome", "holds", "not settled", "does not hold"], rows)


def commands() -> str:
    return "\n".join(f"seesaw {' '.join(job.arguments)} -o {job.name}" for job in JOBS)
