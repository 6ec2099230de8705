"""Links with types or a direction, and the user's own split and negatives."""

import time
from itertools import count

import numpy as np
import polars as pl
import pytest
from conftest import link_task
from planted_links import kinds_of, tastes, with_split, workplaces
from sklearn.metrics import average_precision_score

import seesaw
from seesaw.automl.evaluation import Evaluator
from seesaw.engine.setup import Needs, Setup
from seesaw.engine.trainer import Trainer
from seesaw.features.content import Encoders
from seesaw.features.links.typed_paths import TypedPaths
from seesaw.method.catalogue import resolve
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

QUICK = {"links": True, "seeds": 1, "threads": 1}


def knowledge(edges, **options):
    return seesaw.read(edges, edge_type="type", **options)


def with_kinds(edges, **options):
    return knowledge(edges, nodes=kinds_of(edges), node_type="kind", **options)


@pytest.mark.parametrize("method", ["complex:dim=32", "path-trees:rounds=40"])
def test_the_filtered_mrr_is_that_of_scoring_every_triple(method):
    edges = with_split(workplaces())
    result = seesaw.compare(graph := knowledge(edges, edge_split="split"), methods=method, **QUICK)
    ids, reciprocals = pl.DataFrame({"other": graph.ids}), []
    for end, kept in (("target", "source"), ("source", "target")):
        rows = edges.filter(split="test").with_row_index().join(ids, how="cross")
        asked = rows.select(kept, "type", pl.col("other").alias(end))
        rows = rows.with_columns(
            result.model.predict(pairs=asked)["score"], is_true=pl.col(end) == pl.col("other")
        )
        known = edges.select(kept, "type", other=end, is_known=True)
        rows = rows.join(known, on=[kept, "type", "other"], how="left").filter(
            pl.col("is_true") | pl.col("is_known").is_null()
        )
        ranks = rows.with_columns(rank=pl.col("score").rank(descending=True).over("index")).filter(
            "is_true"
        )
        reciprocals += list(1 / ranks["rank"])
    assert result.summary["metric"] == "mrr"
    assert result.summary["delivered"]["test"] == pytest.approx(np.mean(reciprocals), abs=5e-3)
    assert np.mean(reciprocals) > 0.4


def test_the_type_of_path_that_tells_gets_the_weight():
    graph = knowledge(edges := workplaces())
    task, rows = link_task(graph, 0), {name: row for row, name in enumerate(graph.ids)}
    paths, _ = TypedPaths(task.split.links).columns(task.target.relations.index("lives_in"))
    person, _, town = edges.filter(type="lives_in").row(0)
    through_one = paths[2].lists(0, np.array([rows[person]]))[0]
    assert graph.ids[through_one.argmax()] == town
    # Each of the 150 paths from a person over a firm to a town is a link, and 5 count against.
    assert through_one.max() == pytest.approx(150 / 155)


def test_negatives_and_suggestions_respect_the_kinds():
    graph = with_kinds(edges := workplaces())
    task = make_task(graph, Question(metric="average_precision", predicts="links"), 0)
    kinds, names = graph.dataset.node_types.to_numpy(), np.array(task.target.relations)
    drawn = task.test.examples[~task.test.linked]
    found = set(zip(*kinds[drawn.ends].T, names[drawn.relations], strict=True))
    bare = edges.select(pl.col("source", "target").str.replace(r"\d+", ""), "type")
    assert len(drawn) > 40
    assert found <= set(bare.rows())
    assert not task.split.links.holds(drawn).any()
    table = seesaw.compare(graph, methods="complex:dim=16", **QUICK).model.predict(
        top=2, relation="speaks"
    )
    assert table["type"].unique().to_list() == ["speaks"]
    assert (len(table), table["target"].str.starts_with("tongue").all()) == (300, True)
    assert table.join(edges, on=["source", "type", "target"]).is_empty()


def test_one_relation_can_be_asked_while_the_others_are_inputs():
    result = seesaw.compare(
        with_kinds(workplaces()),
        relation="lives_in",
        metric="mrr",
        methods="path-trees,popularity",
        **QUICK,
    )
    assert (result.winner, result.summary["delivered"]["test"] > 0.95) == ("path-trees", True)
    assert result.predictions["type"].unique().to_list() == ["lives_in"]
    with pytest.raises(seesaw.SeesawError, match="no relation 'speaks'"):
        result.model.predict(top=1, relation="speaks")


def test_pairs_need_a_type_that_the_model_knows():
    model = seesaw.compare(knowledge(workplaces()), methods="popularity", **QUICK).model
    with pytest.raises(seesaw.SeesawError, match="need a type"):
        model.predict(pairs=[("person1", "town1")])
    with pytest.raises(seesaw.SeesawError, match="Did you mean 'lives_in'"):
        model.predict(
            pairs=pl.DataFrame({"source": "person1", "target": "town1", "Type": "lives-in"})
        )
    both = [
        model.predict(pairs=[("person1", "town1")], relation=r)["score"][0]
        for r in ("lives_in", "speaks")
    ]
    assert both[0] > both[1]


@pytest.mark.parametrize(
    ("twin", "said"),
    [
        ({"source": "target", "target": "source"}, "is the inverse of"),
        ({"source": "source", "target": "target"}, "is a duplicate of"),
        (None, None),
    ],
)
def test_a_twin_relation_is_held_out_with_its_links_or_named_in_the_users_split(twin, said):
    edges = workplaces()
    if twin:
        copies = edges.filter(type="works_at").with_columns(**twin, type=pl.lit("twin"))
        edges = pl.concat([edges, copies])
    drawn = link_task(knowledge(edges), 0).split
    pairs = [{*map(frozenset, drawn.links.records.ends[drawn.parts == p].tolist())} for p in (0, 2)]
    assert not pairs[0] & pairs[1]
    marks = np.random.default_rng(0).choice(["train", "val", "test"], len(edges), p=[0.8, 0.1, 0.1])
    marked = seesaw.read(edges.with_columns(split=marks), edge_type="type", edge_split="split")
    warnings = [note for note in link_task(marked, 0).notes if note.is_warning]
    assert [said in note and "'twin'" in note for note in warnings] == [True] * bool(twin)


def test_a_directed_graph_gets_directed_scores():
    """Within each group of twenty, the first ten point at most of the last ten."""
    rng = np.random.default_rng(0)
    pairs = [(20 * g + a, 20 * g + 10 + b) for g in range(12) for a in range(10) for b in range(10)]
    pairs = rng.permutation(pairs + [(b, a + 20) for a, b in pairs[:-100:10]])
    edges, unseen = pairs[100:], pairs[:100][np.diff(pairs[:100] % 20 // 10).ravel() > 0]
    graph = seesaw.read(pl.DataFrame(edges, ["source", "target"], orient="row"), directed=True)
    model = seesaw.compare(graph, methods="pair-trees:rounds=30", **QUICK).model
    forth, back = (model.predict(pairs=each)["score"] for each in (unseen, unseen[:, ::-1]))
    assert (forth > back).mean() > 0.95


def test_the_users_split_and_negatives_are_the_ones_that_are_scored(run, files):
    edges = with_split(
        pl.read_csv("edges.csv")
        .filter(pl.col("source") < pl.col("target"))
        .unique(maintain_order=True)
    )
    edges.write_csv("edges.csv")
    ends = np.random.default_rng(0).integers(300, size=(2, 400))
    negatives = pl.DataFrame(
        {"source": [f"n{n}" for n in ends[0]], "target": [f"n{n}" for n in ends[1]]}
    )
    negatives = negatives.filter(pl.col("source") < pl.col("target")).join(
        edges, on=negatives.columns, how="anti"
    )
    negatives = with_split(negatives).with_columns(pl.col("split").replace("train", "test"))
    pl.concat([negatives, edges[:1]]).write_csv("negatives.csv")
    asked = (
        "--links",
        "--edge-split",
        "split",
        "--negatives",
        "negatives.csv",
        "--metric",
        "average_precision",
    )
    status, _, err = run("compare", *files, *asked, "--methods", "resource-allocation", "-o", "out")
    assert (status, "hold 1 edge of the graph" in err) == (0, True)
    test = pl.concat([edges, negatives]).filter(split="test")
    scores = seesaw.load("out").predict(pairs=test)["score"]
    expected = average_precision_score(
        np.arange(len(test)) < len(edges.filter(split="test")), scores
    )
    assert pl.read_json("out/results.json")["delivered"][0]["test"] == pytest.approx(expected)


def test_the_order_of_the_rows_changes_nothing():
    first, second = (
        seesaw.compare(knowledge(edges), methods="path-trees:rounds=5", **QUICK).predictions.sort(
            pl.all()
        )
        for edges in (workplaces(), workplaces().sample(fraction=1, shuffle=True, seed=1))
    )
    assert first.equals(second)


def test_other_relations_of_a_later_period_are_not_trained_on():
    edges = workplaces().sample(fraction=1, shuffle=True, seed=0).with_row_index("time")
    question = Question(predicts="links", metric="mrr", relation="lives_in")
    task = make_task(knowledge(edges, edge_time="time"), question, 0)
    known, held = task.supervision.links.records, task.split.new_in(1).records
    assert len(np.unique(known.relations)) == edges["type"].n_unique()
    assert known.times.max() < held.times.min()


def test_an_undirected_pair_that_is_listed_both_ways_keeps_its_weight():
    edges = with_split(tastes().select(source=pl.nth(0), target=pl.nth(1) + 1000, weight=2.5))
    both = pl.concat([edges, edges.with_columns(source="target", target="source")])
    once, twice = (
        link_task(seesaw.read(own, weight="weight", edge_split="split"), 0).adjacency
        for own in (edges, both)
    )
    assert set(once.data) == set(twice.data) == {2.5}


def test_rows_the_other_way_round_do_not_mix_two_kinds():
    edges = tastes().select(source=pl.format("u{}", pl.nth(0)), target=pl.format("i{}", pl.nth(1)))
    edges = pl.concat([edges[:2000], edges[2000:].select(source="target", target="source")])
    graph = seesaw.read(edges, nodes=kinds_of(edges), node_type="kind")
    found = seesaw.compare(graph, methods="item-knn", metric="ndcg@10", **QUICK).predictions
    assert found.select(pl.col("source", "target").str.head(1)).unique().rows() == [("u", "i")]


def test_a_directed_graph_with_sides_gives_every_node_a_list():
    plain, directed = (
        seesaw.compare(
            seesaw.read(tastes(), bipartite=True, directed=directed), methods="popularity", **QUICK
        ).predictions
        for directed in (False, True)
    )
    assert set(directed["source"]) == set(plain["source"])


def test_negatives_of_the_wrong_kinds_are_left_out():
    edges = workplaces()
    people = edges.filter(type="lives_in")["source"]
    wrong = pl.DataFrame({"source": people[1:], "target": people[:-1], "type": "lives_in"})
    question = Question(predicts="links", negatives=wrong)
    assert "idle-negatives" in [n.code for n in make_task(with_kinds(edges), question, 0).notes]


def test_a_network_that_the_deadline_stops_is_still_scored(monkeypatch):
    """The clock moves a hundredth of a second at each reading, so no run of it can finish."""
    graph, ticks = knowledge(workplaces()), count()
    task, runtime = make_task(graph, Question(predicts="links"), 0), Runtime(1)
    setup = Setup.for_task(task, Needs([method := resolve("complex:dim=8")], Encoders(), runtime))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 100)
    outcomes = []
    Evaluator(setup, task, range(1), Trainer(runtime)).start(method, 0, 1, outcomes.append)
    trial = outcomes[0]()
    assert trial.is_cut_short
    assert trial.validation_score > 0


def test_a_fact_that_both_its_ends_miss_is_listed_once_with_its_worse_rank():
    result = seesaw.compare(knowledge(workplaces()), methods="popularity", **QUICK)
    missed = result._comparison.evidence.diagnosis.mistakes
    assert len(missed) > 10 and not missed.drop("rank").is_duplicated().any()
    assert missed["rank"].cast(int).is_sorted(descending=True)
