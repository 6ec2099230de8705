"""A log that is too long for memory gives what the same model gives with all of it in memory."""

from contextlib import contextmanager
from datetime import timedelta
from unittest import mock

import numpy as np
import polars as pl
import pytest
from planted_leaks import dates
from typer.testing import CliRunner

import seesaw
from seesaw.cli.main import app
from seesaw.data.io import long_logs as reader
from seesaw.engine import long_logs as engine

ROWS, SAMPLE = 12_000, 3000
TREES = "history-trees:rounds=60"
READ = {"edge_time": "time", "edge_attributes": "amount"}


def payments():
    """A fraud is three times its card's usual amount. A card has 6 rows, and 1.5 in the sample."""
    rng = np.random.default_rng(0)
    cards, is_fraud = rng.integers(2000, size=ROWS), rng.random(ROWS) < 0.15
    usual = rng.lognormal(3, 2, 2000)
    return pl.DataFrame(
        {
            "source": cards,
            "target": rng.integers(1900, 2200, size=ROWS),
            "time": dates(rng.uniform(0, 300, ROWS)),
            "amount": (usual[cards] * rng.lognormal(1.1 * is_fraud, 0.1)).round(2),
            "fraud": is_fraud.astype(int),
        }
    )


LOG = payments()


@contextmanager
def little_memory():
    with (
        mock.patch.multiple(reader, memory_left=lambda: 1, _SAMPLE=(1, SAMPLE), _CHUNK=(1, 2500)),
        mock.patch.object(engine, "_PARTITION", (1, 5000)),
    ):
        yield


def compared(path, **arguments):
    with little_memory():
        given = READ | {"edge_label": "fraud", "methods": TREES, "seeds": 1, "label_delay": "2d"}
        return seesaw.compare(path, **given | arguments)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    LOG.write_parquet(path := tmp_path_factory.mktemp("long") / "log.parquet")
    return path


@pytest.fixture(scope="module")
def result(path):
    return compared(path)


def require_same_in_memory(result, log, **reading):
    """The rows of the test keep the scores of an earlier model."""
    long, whole = result.predictions, result.model.predict(seesaw.read(log, **reading))
    assert long["source", "target"].equals(whole["source", "target"])
    rows, chances = long["split"].ne_missing("test"), whole.columns[-1]
    assert long[chances].filter(rows).to_numpy() == pytest.approx(
        whole[chances].filter(rows).to_numpy(), abs=1e-5
    )
    assert whole[chances].std() > 0.01


def test_the_sample_learns_from_the_history_that_it_lacks(result, path):
    assert result.summary["long_log"]["sampled"] == pytest.approx(SAMPLE, rel=0.1)
    alone = compared(LOG.sample(SAMPLE, seed=0), bipartite=False)
    ours, theirs = (1 - each.summary["delivered"]["test"] for each in (result, alone))
    assert 4 * ours < theirs
    require_same_in_memory(result, LOG)


def test_every_row_is_written_in_order_and_the_tested_rows_give_the_score(result, tmp_path):
    from sklearn.metrics import roc_auc_score

    result.save(tmp_path)
    written = pl.read_csv(tmp_path / "predictions.csv")
    assert written["source", "target"].equals(LOG["source", "target"])
    test = written.with_columns(LOG["fraud"]).filter(split="test")
    score = roc_auc_score(test["fraud"], test["p_1"])
    assert score == pytest.approx(result.summary["delivered"]["test"])


@pytest.mark.parametrize(
    "arguments",
    [
        {"bipartite": True, "label_delay": None},
        {"methods": "own-mean,history-linear,trees"},
        {"methods": "own-mean", "label_delay": 0},
        {"edge_type": "kind", "edge_label": "size"},
        {"nodes": pl.DataFrame({"id": range(2200), "age": np.arange(2200) % 7})},
    ],
    ids=["two sides and no delay", "a blend", "the rule", "types and numbers", "a node table"],
)
def test_other_questions_give_the_same_as_in_memory(arguments, tmp_path):
    log = LOG.with_columns(kind=pl.col("source") % 3, size=pl.col("amount").log())
    log = log.with_columns(pl.col("fraud") | (pl.col("target") % 5 == 0).cast(int))
    log.write_parquet(path := tmp_path / "log.parquet")
    nodes = {"nodes": arguments["nodes"]} if "nodes" in arguments else {}
    require_same_in_memory(compared(path, **arguments), log, **nodes)


@pytest.mark.parametrize("form", ["csv", "parts"])
def test_a_text_file_and_a_folder_of_parts_give_the_same(form, tmp_path, monkeypatch):
    monkeypatch.setattr("seesaw.data.io.bulk._LONG_BYTES", 1000)
    monkeypatch.setattr("seesaw.data.io.bulk._HEAD_BYTES", 5000)
    monkeypatch.setattr("seesaw.data.io.bulk._PIECE_BYTES", 30_000)
    if form == "csv":
        LOG.write_csv(path := tmp_path / "log.csv", separator=";")
    else:
        (path := tmp_path / "log").mkdir()
        for number, part in enumerate(LOG.iter_slices(5000)):
            part.write_parquet(path / f"part-{number}.parquet")
    found = compared(path)
    assert "long_log" in found.summary
    require_same_in_memory(found, LOG)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_saved_model_predicts_a_long_log_through_the_command(result, path, ending, tmp_path):
    result.save(tmp_path)
    words = ["predict", tmp_path, path, "-o", output := tmp_path / f"new.{ending}"]
    with little_memory():
        ended = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert "Wrote 12,000 predictions" in ended.output
    written, whole = getattr(pl, f"read_{ending}")(output), result.model.predict(LOG)
    assert written["source"].equals(LOG["source"])
    assert written["p_1"].to_numpy() == pytest.approx(whole["p_1"].to_numpy(), abs=1e-5)


def test_later_rows_change_no_prediction(result, path, tmp_path):
    is_early = LOG["time"] < LOG["time"].max() - timedelta(40)
    LOG.filter(is_early).write_parquet(early := tmp_path / "early.parquet")
    with little_memory():
        then, now = (result.model.predict(each)["p_1"] for each in (early, path))
    assert then.to_numpy() == pytest.approx(now.filter(is_early).to_numpy(), abs=1e-5)


def test_its_model_works_online(result):
    log = LOG.sort("time")
    live, whole = result.model.online(log[:-20]), result.model.predict(log)
    for row in range(ROWS - 20, ROWS):
        assert live.predict(log[row])["p_1"][0] == pytest.approx(whole["p_1"][row], abs=1e-5)
        live.append(log[row])


def test_methods_that_need_more_than_each_ends_history_are_skipped(path):
    board = compared(path, methods=f"{TREES},temporal-gnn,deepwalk").summary["leaderboard"]
    assert [row["notes"] for row in board[1:]] == [["it needs the whole log in memory"]] * 2


def test_what_the_sample_would_answer_wrongly_is_refused(result, path):
    ordinary = compared(LOG, bipartite=False).model
    with little_memory():
        graph = seesaw.read(path, **READ)
        calls = [
            lambda: seesaw.embed(graph, "fastrp"),
            lambda: seesaw.compare(graph, links=True),
            lambda: seesaw.compare(graph, edge_label="fraud", backtest=2),
            lambda: result.model.explain(row=5, graph=graph),
            lambda: result.model.evaluate(graph),
            lambda: result.model.online(graph),
            lambda: ordinary.predict(path),
        ]
        for call in calls:
            with pytest.raises(seesaw.SeesawError, match="too long for"):
                call()


def test_a_long_flat_file_is_read_as_a_log_less_what_is_filled_in_later(tmp_path):
    table = LOG.rename({"source": "card_id", "target": "shop_id"}).with_columns(
        status=pl.when(fraud=1).then(pl.lit("refunded")).otherwise(pl.lit("paid")),
        till=pl.format("t{}", pl.int_range(pl.len()) % 23),
    )
    table.write_parquet(path := tmp_path / "payments.parquet")
    words = (
        "compare",
        path,
        "--label=fraud",
        f"--methods={TREES}",
        "--seeds=1",
        "-o",
        tmp_path / "o",
    )
    with little_memory():
        ended = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        with pytest.raises(seesaw.SeesawError, match="plain column"):
            seesaw.compare(path, "amount > 5")
    assert "as a log from 'card_id' to 'shop_id'" in ended.output
    assert "--edge-attribute" not in ended.output
    written, model = pl.read_csv(tmp_path / "o/predictions.csv"), seesaw.load(tmp_path / "o")
    assert written["source"].equals(table["card_id"])
    assert model._saved.reading.edge_attributes == ("amount", "till")
    assert np.corrcoef(model.predict(table.drop("status"))["p_1"], table["fraud"])[0, 1] > 0.7
