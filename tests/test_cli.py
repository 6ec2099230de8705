"""The command line's contract: files, streams and exit status."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

import seesaw
from seesaw.method.catalogue import METHODS

QUICK = ["--label", "label", "--methods", "mlp:dim=8,concat:dim=8:epochs=1", "--seeds", "2"]


def test_compare_writes_what_it_promises(run, files):
    status, out, err = run("compare", *files, *QUICK, "--verbose", "-o", "out")
    assert status == 0
    assert "Read 300 nodes" in err
    assert "[4/4]" in err
    written = {path.name for path in Path("out").iterdir()}
    assert written == {
        "report.html",
        "results.json",
        "predictions.csv",
        "splits.csv",
        "embeddings.npz",
        "model",
    }
    results = json.loads(Path("out/results.json").read_text())
    assert f"Winner: {results['winner']}" in out
    assert {"format", "task", "metric", "winner", "verdict", "leaderboard"} <= set(results)
    means = [row["val"]["mean"] for row in results["leaderboard"]]
    assert means == sorted(means, reverse=True)
    predictions, nodes = pl.read_csv("out/predictions.csv"), pl.read_csv("nodes.csv")
    assert predictions.columns == ["id", "prediction", "p_ant", "p_bee", "p_cat", "split"]
    right = (predictions["prediction"] == nodes["label"]).filter(nodes["split"] == "test")
    assert right.mean() == pytest.approx(results["delivered"]["test"])
    with np.load("out/embeddings.npz") as stored:
        assert stored["ids"].tolist() == predictions["id"].to_list() == nodes["id"].to_list()
        assert stored["vectors"].dtype == np.float32


def test_the_model_folder_alone_gives_the_delivered_predictions(run, files, cache):
    run("compare", *files, *QUICK, "-o", "out")
    shutil.move("out/model", "elsewhere")
    shutil.rmtree(cache)
    Path("edges.csv").unlink()
    assert run("predict", "elsewhere", "-o", "again.csv")[0] == 0
    assert Path("again.csv").read_bytes() == Path("out/predictions.csv").read_bytes()


def test_quiet_leaves_only_the_result(run, files):
    status, out, err = run("compare", *files, *QUICK, "-o", "out", "--quiet")
    assert (status, err) == (0, "")
    assert "validation" in out


def test_users_text_stays_text(run, files):
    evil = {"ant": "=1+1", "bee": "<script>alert(1)</script>", "cat": "[red]-1"}
    nodes = pl.read_csv("nodes.csv").with_columns(
        pl.col("label").replace(evil), id="@" + pl.col("id")
    )
    nodes[0, "label"], nodes[0, "split"] = "<script>rare</script>", "train"
    nodes.rename({"label": "<b>y"}).write_csv("nodes.csv")
    pl.read_csv("edges.csv").select(
        "@" + pl.col("source").alias("a"), target="@" + pl.col("target")
    ).write_csv("edges.csv")
    _, _, err = run("compare", *files, *QUICK, "--label", "<b>y", "-o", "out")
    page, cells = Path("out/report.html").read_text(), pl.read_csv("out/predictions.csv")
    assert re.findall("<script.{4}", page) == ["<script>// "]  # the one that sorts the tables
    assert "&lt;script&gt;rare" in page
    assert "<b>" not in page
    assert "&lt;b&gt;y" in page
    assert "apostrophe" in err
    assert (cells["id"][0], cells["prediction"][0]) == ("'@n0", "'=1+1")
    read_back = seesaw.read("edges.csv", nodes="out/predictions.csv")
    assert read_back.ids == nodes["id"].to_list()
    run("predict", "out", "-o", "raw.csv", "--verbatim")
    assert pl.read_csv("raw.csv")["id"][0] == "@n0"


@pytest.mark.parametrize("ending", ["npz", "csv", "parquet", "txt"])
def test_embed_writes_by_the_ending(run, files, ending):
    arguments = ["--method", "node2vec", "--dim", "6", "--set", "p=0.5", "--threads", "1"]
    assert run("embed", "edges.csv", *arguments, "-o", f"v.{ending}")[0] == 0
    expected = seesaw.embed(seesaw.read("edges.csv"), "node2vec", dim=6, p=0.5, threads=1)
    if ending == "npz":
        ids, vectors = np.load("v.npz").values()
    else:
        table = {
            "csv": pl.read_csv,
            "parquet": pl.read_parquet,
            "txt": lambda path: pl.read_csv(path, separator=" ", has_header=False, skip_lines=1),
        }[ending](f"v.{ending}")
        ids, vectors = table[:, 0], table[:, 1:].to_numpy()
    assert list(ids) == expected.ids
    assert np.array_equal(vectors.astype(np.float32), expected.vectors)


def test_word2vec_text_escapes_spaces_and_says_so(tmp_path):
    embedding = seesaw.Embedding(["New York", "New%20York"], np.eye(2, dtype=np.float32))
    assert "escaped" in embedding.save(tmp_path / "v.txt")[0]
    assert (tmp_path / "v.txt").read_text() == "2 2\nNew%20York 1.0 0.0\nNew%2520York 0.0 1.0\n"


def test_embed_warns_of_a_column_that_looks_like_the_label(run, files):
    _, _, err = run("embed", *files, "--method", "walk-gcn:epochs=1", "-o", "v.npz", "-q")
    assert "'label' looks like a label" in err


def test_inspect(run, files):
    status, out, _ = run("inspect", *files, "--label", "label", "--json")
    assert (status, json.loads(out)["classes"]["bee"]) == (0, 100)
    assert "adjusted homophily" in run("inspect", *files, "--label", "label")[1]
    assert "no advice" in run("inspect", "edges.csv")[1]


def test_methods_lists_the_catalogue(run):
    assert [
        line.split()[0] for line in run("methods")[1].splitlines()[1 : len(METHODS) + 1]
    ] == list(METHODS)
    assert seesaw.methods()["method"].to_list() == list(METHODS)


@pytest.mark.parametrize(
    ("command", "cure"),
    [
        ("compare missing.csv --label label -o out", "no file missing.csv"),
        ("compare coraa -o out", "Did you mean 'cora'"),
        ("compare edges.csv --nodes nodes.csv --label lable -o out", "Did you mean 'label'"),
        ("compare edges.csv --nodes nodes.csv -o out", "--label: 'label'"),
        ("compare edges.csv --label label -o out", "--nodes"),
        ("compare edges.csv --nodes nodes.csv --label label --split label -o out", "train, val"),
        ("compare edges.csv --nodes nodes.csv --label label --methods mlp -o out", "no attributes"),
        ("compare edges.csv --methods gcnn -o out", "Did you mean 'gcn'"),
        ("compare edges.csv --device tpu -o out", "'cuda'"),
        ("compare edges.csv --threads 0 -o out", "1 or more"),
        ("compare edges.csv --seed -1 -o out", "from 0"),
        ("compare edges.csv -o edges.csv/out", "another place with -o"),
        ("embed edges.csv -o vectors.xlsx", ".npz"),
        ("embed edges.csv --method gcn -o v.npz", "--label"),
        ("embed edges.csv --set walk=3 -o v.npz", "Did you mean 'walks'"),
        ("embed edges.csv --method trees -o v.npz", "without vectors"),
        ("compare edges.csv --links --time 0 -o out", "above 0"),
        ("compare edges.csv --links --inductive -o out", "Leave it out"),
        ("compare edges.csv --links --methods linear -o out", "not links"),
        ("compare edges.csv --nodes nodes.csv --label label --task rank -o out", "'regression'"),
        ("study paradigms edges.csv --methods trees -o out", "Use compare"),
        ("predict . -o p.csv", "no saved model"),
        ("study ranks edges.csv -o out", "Did you mean 'rank'"),
        ("study rank edges.csv --grid a -o out", "1,8,64,512"),
        ("inspect cora --directed", "Leave out --directed"),
        ("inspect edges.csv --device tpu", "'cuda'"),
        ("study degree edges.csv --nodes nodes.csv --label label -o out", "nodes have none"),
        ("demo -o .", "did not write"),
        pytest.param(
            "embed edges.csv --device cuda -o v.npz",
            "--device cpu",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_a_mistake_exits_2_with_the_cure(run, files, command, cure):
    status, out, err = run(*command.split(), "--quiet")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cure in err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "numpy"),
        (["methods"], "torch"),
        (["embed", "edges.csv", "-o", "v.npz"], "torch"),
    ],
)
def test_heavy_libraries_load_only_when_needed(files, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "seesaw", *arguments]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "typer" in imported
    assert unwanted not in imported


@pytest.mark.parametrize("command", [[], ["compare"], ["build"], ["build", "shared"], ["explain"]])
def test_the_help_names_no_type_beside_a_switch(run, command):
    status, out, _ = run(*command, "--help")
    assert status == 0 and "--help" in out and "bool" not in out.lower()


def test_the_counter_of_a_short_search_stays_within_its_total(run, files):
    err = run("compare", *files, "--label", "label", "--time", "0.3", "--verbose", "-o", "out")[2]
    counts = re.findall(r"^\[(\d+)/(\d+)\]", err, re.MULTILINE)
    assert counts and all(int(done) <= int(total) for done, total in counts)
