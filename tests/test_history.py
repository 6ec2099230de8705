"""The sweeps over a log against plain counting, and what the methods on them learn."""

import warnings
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from conftest import assert_as_delivered
from planted_datasets import brief, payments
from sklearn.metrics import roc_auc_score

import seesaw
from seesaw.api.questions import asked
from seesaw.engine.setup import Needs, Setup
from seesaw.features.content import Encoders
from seesaw.method.catalogue import resolve
from seesaw.method.fitted import Inputs
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

RUN = {"seeds": 1, "threads": 1}


@pytest.fixture(scope="module")
def fraud():
    graph = seesaw.read(payments(2500), edge_time="time", edge_attributes=["amount", "channel"])
    methods = [
        "history-trees",
        "history-linear",
        "history-mlp:max_updates=100",
        "temporal-gnn:max_updates=100",
        "linear",
    ]
    return seesaw.compare(graph, edge_label="fraud", label_delay=0, methods=methods, **RUN)


def test_every_method_of_history_finds_the_accounts_that_draw_fraud(fraud):
    scores = dict(fraud.leaderboard["method", "test_mean"].rows())
    assert scores.pop("linear") < 0.65
    assert min(scores.values()) > 0.82
    assert any(line.startswith("The history of events helps") for line in fraud.verdict)
    assert any(
        line.startswith("The edge columns") and "without them" in line for line in fraud.verdict
    )


def test_predictions_follow_the_rows_of_the_file(fraud):
    assert fraud.predictions.columns == ["source", "target", "prediction", "p_no", "p_yes", "split"]
    assert fraud.predictions[:, :2].equals(payments(2500)[:, :2])
    order = np.random.default_rng(0).permutation(2500)
    log = payments(2500).with_columns(pl.col("time") // 86400 * 86400)  # so that many are equal
    first, second = (fraud.model.predict(seesaw.read(each)) for each in (log, log[order]))
    np.testing.assert_allclose(first["p_yes"].gather(order), second["p_yes"], atol=1e-4)


def test_a_log_that_has_grown_is_scored_without_refitting(fraud):
    later = payments(1500, accounts=100, seed=1).with_columns(pl.col("time") + 3600 * 1250)
    is_new = (later["target"].str.slice(1).cast(int) >= 60).to_numpy()

    def auc(rows):
        log = seesaw.read(pl.concat([payments(2500), rows]))
        with warnings.catch_warnings(action="ignore" if rows["fraud"].has_nulls() else "error"):
            found = fraud.model.predict(log, force=rows["fraud"].has_nulls())
        return roc_auc_score(
            later["fraud"].filter(is_new) == "yes", found["p_yes"][2500:].filter(is_new)
        )

    assert auc(later) > auc(later.with_columns(fraud=pl.lit(None, str))) + 0.1


def test_a_log_without_its_labels_is_refused(fraud):
    with pytest.raises(seesaw.SeesawError, match="no history to read"):
        fraud.model.predict(seesaw.read(payments(2500).drop("fraud")))


def test_amounts_in_another_unit_are_warned_of(fraud):
    with pytest.raises(seesaw.SeesawError, match=r"'amount'.*unit"):
        fraud.model.predict(
            seesaw.read(payments(2500).with_columns(pl.col("amount") * 100)), strict=True
        )


def test_vectors_tell_the_accounts_apart_as_of_the_end_of_the_log(fraud):
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score

    graph = seesaw.read(payments(2500), edge_time="time", edge_attributes=["amount", "channel"])
    own = seesaw.embed(graph, "temporal-gnn", edge_label="fraud", max_updates=100, threads=1)
    for found in (own, fraud.embedding, fraud.model.embed(graph)):
        draws_fraud = [int(name[1:]) % 4 == 0 for name in found.ids]
        assert (
            cross_val_score(LogisticRegression(C=100), found.vectors, draws_fraud, cv=3).mean()
            > 0.9
        )


def test_a_sum_over_a_window_is_learned():
    rng, log = np.random.default_rng(0), payments(3000, accounts=12)
    log = log.with_columns(amount=rng.lognormal(3, 1.2, 3000), day=pl.from_epoch("time"))
    spent = pl.col("amount").rolling_sum_by("day", "5d", closed="left").over("source")
    log = log.with_columns(spent=spent.fill_null(0))
    graph = seesaw.read(log, edge_time="day", edge_attributes="amount")
    result = seesaw.compare(
        graph, edge_label="spent", label_delay=0, methods="history-trees", **RUN
    )
    assert result.summary["delivered"]["test"] > 0.8


@pytest.mark.parametrize(
    "method", ["history-linear", "history-trees", "temporal-gnn", "sage", "deepwalk"]
)
def test_without_times_a_model_reads_the_labels_of_training_and_not_the_files(method):
    log = payments(900).drop("time")
    result = seesaw.compare(
        graph := seesaw.read(log), edge_label="fraud", methods=brief(method), **RUN
    )
    other = seesaw.read(log.with_columns(pl.col("fraud").shuffle(1)))
    for given in (graph, other):
        assert_as_delivered(result.model.predict(given), result, 1e-4)


def test_without_times_the_other_edges_labels_are_learned_from():
    methods = "history-linear,fastrp:dim=32"
    result = seesaw.compare(
        seesaw.read(payments(1500), ignore="time"), edge_label="fraud", methods=methods, **RUN
    )
    scores = dict(result.leaderboard["method", "test_mean"].rows())
    assert min(scores["history-linear"], scores["fastrp:dim=32"]) > 0.75


def test_an_edge_listed_both_ways_does_not_give_its_label_to_its_twin():
    log = payments(700, accounts=300).drop("time").with_columns(pl.col("fraud").shuffle(0))
    both = pl.concat([log, log.with_columns(source="target", target="source")])
    result = seesaw.compare(seesaw.read(both), edge_label="fraud", methods="history-linear", **RUN)
    assert "mirrored-labels" in [note.code for note in result.summary["notes"]]
    assert result.summary["delivered"]["test"] < 0.7


@pytest.mark.parametrize("label", ["channel_and_fraud", "tags", "amount"])
def test_any_kind_of_label_may_lie_on_edges_and_be_refitted(label, tmp_path):
    joined = pl.concat_str("channel", "fraud", separator="-")
    log = payments(400).with_columns(channel_and_fraud=joined, tags=joined.str.replace("-", ";"))
    graph, methods = (
        seesaw.read(log, edge_time="time"),
        brief("history-trees", "temporal-gnn", "fastrp"),
    )
    result = seesaw.compare(graph, edge_label=label, methods=methods, refit=True, **RUN)
    result.save(tmp_path)
    assert_as_delivered(seesaw.load(tmp_path).predict(graph), result, 1e-3)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Events over time" in page
    assert "could not be drawn" not in page


def test_nodes_without_moments_are_judged_on_the_whole_log():
    log = payments(3000, accounts=300)
    last = log.group_by(id="source").agg(pl.col("time").max()).sort("id")
    nodes = last.select("id", gone=pl.col("time") < pl.col("time").median())
    graph = seesaw.read(log, nodes=nodes, edge_time="time")
    result = seesaw.compare(graph, "gone", methods="history-trees:min_leaf=5,graph-trees", **RUN)
    assert result.winner.startswith("history-trees")
    assert result.leaderboard["test_mean"][0] > 0.97


@pytest.mark.parametrize(
    ("reading", "asking", "words"),
    [
        ({"edge_attributes": "fraud"}, {}, "cannot also be an input"),
        ({}, {"edge_label": "fruad"}, "Did you mean 'fraud'"),
        ({}, {"links": True}, "Predict one of"),
        ({"ignore": "time"}, {"inductive": True}, "holds out nodes"),
        ({"edge_split": "channel"}, {}, "Use train, val, test"),
    ],
)
def test_a_mistaken_question_is_refused(reading, asking, words):
    with pytest.raises(seesaw.SeesawError, match=words):
        graph = seesaw.read(payments(200), **reading)
        seesaw.compare(graph, **{"edge_label": "fraud", "methods": "majority"} | asking)


def test_a_label_named_weight_does_not_weigh_the_edges():
    log = payments(300).select("source", "target", weight=pl.col("amount").abs())
    result = seesaw.compare(seesaw.read(log), edge_label="weight", methods="majority", **RUN)
    assert result.model._saved.reading.weight is None


@pytest.mark.parametrize("name", ["history-trees", "temporal-gnn"])
@pytest.mark.parametrize("time", [None, "time"])
def test_an_edges_own_label_is_never_among_its_inputs(name, time):
    method, log = resolve(name), payments(200, accounts=12)
    graph = seesaw.read(log if time else log.drop("time"))
    graph, question = asked(graph, Question(), False, "fraud")
    setup = Setup.for_task(make_task(graph, question, 0), Needs([method], Encoders(), Runtime(1)))
    data, told = setup.data, setup.supervision
    plan = method.featurizer.fit(data, told, method.model, 0, Runtime(1)).plan

    def table(data, told):
        batches = method.featurizer.transform(plan, Inputs(data, told), Runtime(1))
        rows, tables = zip(*batches, strict=True)
        return np.vstack(tables)[np.argsort(np.concatenate(rows))]

    for place in (3, 50, 99):
        row, labels = told.train[place], told.train_labels.copy()
        labels[place] = 1 - labels[place]
        known = data.view.labels
        known = time and np.where(np.arange(200)[:, None] == row, 1 - known, known)
        other = (
            replace(data, view=replace(data.view, labels=known)),
            replace(told, train_labels=labels),
        )
        is_same = (table(data, told) == table(*other)).all(axis=1)
        assert is_same[row]
        assert not is_same.all()


def test_a_model_remembers_the_marks_for_no_label_and_a_time_that_is_also_an_attribute(tmp_path):
    log = payments(400).with_columns(
        size=pl.when(pl.col("amount") > -50).then("amount").otherwise(-999)
    )
    graph = seesaw.read(log, edge_time="time", edge_attributes="time", unlabelled=-999)
    result = seesaw.compare(graph, edge_label="size", methods="history-linear", **RUN)
    result.model.save(tmp_path)
    served = seesaw.load(tmp_path).predict(seesaw.read(log.cast(pl.String)))
    assert_as_delivered(served, result, 1e-3)


def test_a_log_that_cannot_be_read_as_in_training_is_refused(fraud):
    log = payments(300).with_columns(pl.when(pl.int_range(300) % 10 != 7).then("time"))
    with pytest.raises(seesaw.SeesawError, match=r"row 8.*blank"):
        fraud.model.predict(seesaw.read(log, edge_attributes="amount"))


def test_training_labels_stay_with_their_type_of_edge():
    rates = payments(400).select("source", "target", "fraud")
    views, methods = rates.drop("fraud"), "history-linear"
    graphs = (
        seesaw.read({"rates": rates, "views": views}),
        seesaw.read({"views": views, "rates": rates}),
    )
    result = seesaw.compare(graphs[0], edge_label="fraud", methods=methods, **RUN)
    served = result.model.predict(graphs[1])
    assert_as_delivered(pl.concat([served[400:], served[:400]]), result, 1e-4)
    with pytest.raises(seesaw.SeesawError, match="training had no type 'rated'"):
        result.model.predict(seesaw.read({"rated": rates, "views": views}))


def test_a_method_without_vectors_cannot_embed():
    with pytest.raises(seesaw.SeesawError, match="predicts without vectors"):
        seesaw.embed(seesaw.read(payments(200)), "mlp", edge_label="fraud")


def test_the_delivered_model_learns_from_the_validation_period_too():
    """Vouchers are all fraud, but there are hardly any before the validation period."""
    log, row = payments(1000), pl.int_range(1000)
    is_voucher = (row % 5 == 0) & (row > 690)
    fraud = pl.when(is_voucher).then(pl.lit("yes")).otherwise("fraud")
    log = log.with_columns(voucher=is_voucher.cast(int), fraud=fraud, time=row)
    log = log.with_columns(part=np.repeat(["train", "val", "test"], [700, 150, 150]))
    graph = seesaw.read(log, edge_time="time", edge_attributes="voucher", edge_split="part")
    result = seesaw.compare(graph, edge_label="fraud", methods="history-trees:min_leaf=5", **RUN)
    delivered, truth = result.summary["delivered"], log["fraud"][850:] == "yes"
    assert delivered["test"] > result.leaderboard["test_mean"][0] + 0.05
    assert delivered["test"] == pytest.approx(
        roc_auc_score(truth, result.predictions["p_yes"][850:])
    )
    assert (delivered["learned_validation"], delivered["refitted"]) == (True, False)


def test_useless_attributes_get_no_credit_for_what_the_history_adds():
    nodes = pl.DataFrame({"id": [f"a{n}" for n in range(400)], "noise": np.arange(400) * 7 % 5})
    graph = seesaw.read(payments(2500, accounts=400), nodes=nodes, edge_time="time")
    result = seesaw.compare(graph, edge_label="fraud", methods="history-linear,fastrp:dim=4", **RUN)
    assert any(line.startswith("The history of events helps") for line in result.verdict)
    assert not any(line.startswith("What the nodes carry") for line in result.verdict)


def test_trees_see_an_amount_against_its_accounts_usual_one():
    rng = np.random.default_rng(0)
    cards, is_fraud = rng.integers(100, size=2500), rng.random(2500) < 0.1
    usual = np.geomspace(1, 10_000, 100)[cards] * rng.uniform(0.9, 1.1, 2500)
    ends = {"source": [f"c{c}" for c in cards], "target": rng.choice(["a", "b", "c"], 2500)}
    log = pl.DataFrame(ends | {"time": range(2500), "amount": usual * (1 + is_fraud)})
    graph = seesaw.read(log.with_columns(fraud=is_fraud), edge_attributes="amount")
    result = seesaw.compare(graph, edge_label="fraud", methods="history-trees:rounds=30", **RUN)
    assert result.summary["delivered"]["test"] > 0.97
