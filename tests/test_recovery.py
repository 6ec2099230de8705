"""Nothing is lost: to a kill, a full disk, a second run, or an output folder that is in use."""

import errno
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import seesaw
from seesaw.nn.objectives.finetuning import SampledLoss, TableLoss

QUICK = ["--label", "label", "--seeds", "1", "--threads", "1", "--methods"]
TWO = "label-propagation,trees"
# The command line, killed as its second trial begins.
DOOMED = """
import os, signal
from seesaw.cli import display, main
kill = lambda _, title, done, total: done and os.kill(os.getpid(), signal.SIGKILL)
display.TerminalProgress.start = kill
main.main()
"""


def snapshot(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def test_after_a_kill_the_same_command_resumes(run, files, cache, monkeypatch):
    command = ["compare", *files, *QUICK, TWO, "--train-only", "-o", "out"]
    assert subprocess.run([sys.executable, "-c", DOOMED, *command]).returncode == -signal.SIGKILL
    monkeypatch.setattr("seesaw.method.closed_form.ClosedForm.train", None)  # so it must be reused
    assert run(*command)[0] == 0
    assert {
        row["status"] for row in json.loads(Path("out/results.json").read_text())["leaderboard"]
    } == {"ok"}


def test_two_runs_share_a_cache_and_agree_to_the_bit(files, cache):
    command = [sys.executable, "-m", "seesaw", "compare", *files, *QUICK, TWO, "-q", "-o"]
    runs = [subprocess.Popen([*command, name], stdout=subprocess.DEVNULL) for name in "ab"]
    assert [process.wait() for process in runs] == [0, 0]
    first, second = snapshot("a"), snapshot("b")
    timed = {Path("results.json"), Path("report.html")}
    assert {name for name in first if first[name] != second[name]} <= timed


def test_a_full_disk_leaves_the_earlier_results_whole(run, files, monkeypatch):
    run("compare", *files, *QUICK, "linear", "-o", "out")
    before = snapshot("out")

    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", full)
        status, _, err = run("compare", *files, *QUICK, "trees", "-o", "out")
    assert (status, "Free some space" in err) == (1, True)
    assert snapshot("out") == before
    assert run("compare", *files, *QUICK, "trees", "-o", "out")[0] == 0
    assert list(seesaw.load("out").methods) == ["trees"]


@pytest.mark.parametrize("name", ["predictions.csv", "results.json", "model/model.json"])
def test_a_users_file_is_never_replaced(run, files, cache, name):
    Path("out/model").mkdir(parents=True)
    Path("out", name).write_text("mine")
    status, _, err = run("compare", *files, *QUICK, "linear", "-o", "out")
    assert (status, name in err, cache.exists()) == (2, True, False)
    Path("out", name).rename("out/model/notes.txt")
    for _ in range(2):
        assert run("compare", *files, *QUICK, "linear", "-o", "out")[0] == 0
    assert Path("out/model/notes.txt").read_text() == "mine"


def test_an_input_is_never_the_output(run, files):
    before = Path("nodes.csv").read_bytes()
    assert run("embed", *files, "-o", "./nodes.csv")[0] == 2
    assert Path("nodes.csv").read_bytes() == before


@pytest.mark.parametrize("is_kept", [True, False])
@pytest.mark.parametrize("mode", ["fast", "exact"])
def test_fine_tuning_resumes_from_its_last_epoch(
    text_graph, text_model, mode, is_kept, tmp_path, monkeypatch
):
    def validated(stage, outputs):
        return (outputs is stage.start.arrays) != is_kept

    monkeypatch.setattr("seesaw.method.joint.JointStage._validated", validated)
    method = f"granet:backbone={text_model}:epochs=2:tune_epochs=3:tune_lr=0.003:mode={mode}"
    method += ":edge_epochs=0"
    kind = TableLoss if mode == "fast" else SampledLoss
    updates, forward = [], kind.forward

    def vectors(cache, most=None):
        def counted(loss):
            if len(updates) == most:
                raise KeyboardInterrupt
            updates.append(1)
            return forward(loss)

        updates.clear()
        monkeypatch.setenv("SEESAW_CACHE", str(tmp_path / cache))
        monkeypatch.setattr(kind, "forward", counted)
        result = seesaw.compare(
            text_graph, "label", methods=method, seeds=1, threads=1, train_only=True
        )
        return result.model.predict(text_graph)[:, 2:5].to_numpy()

    unbroken, epoch = vectors("whole"), len(updates) // 3
    with pytest.raises(KeyboardInterrupt):
        vectors("broken", epoch + 2)
    assert np.array_equal(vectors("broken"), unbroken)
    assert len(updates) == 2 * epoch
    assert not list((tmp_path / "broken" / "epoch").iterdir())


@pytest.mark.parametrize("kind", ["text", "image"])
def test_a_saved_model_carries_its_pretrained_encoder(
    kind, text_graph, request, tmp_path, monkeypatch
):
    encoder = shutil.copytree(request.getfixturevalue(f"{kind}_model"), tmp_path / "encoder")
    graph = text_graph
    if kind == "image":
        for row, colour in enumerate(("red", "green", "blue")):
            Image.new("RGB", (8, 8), colour).save(tmp_path / f"{row}.png")
        photos = [f"{tmp_path}/{row % 3}.png" for row in range(300)]
        nodes = graph.nodes.drop("text").with_columns(id=pl.int_range(300), photo=pl.Series(photos))
        graph = seesaw.read(graph.to_scipy(), nodes=nodes)
    options = {f"{kind}_encoder": str(encoder), "seeds": 1}
    result = seesaw.compare(graph, "label", methods="sage:dim=8,granet:dim=8", **options)
    result.model.save(tmp_path / "first")
    expected = result.predictions
    if kind == "text":  # only a text that training did not see needs the encoder
        longer = graph.nodes.with_columns(
            pl.col("text") + " " + pl.col("text"), id=pl.int_range(300)
        )
        graph = seesaw.read(graph.to_scipy(), nodes=longer, text="text")
        expected = result.model.predict(graph)
    shutil.rmtree(encoder)
    seesaw.load(tmp_path / "first").save(tmp_path / "second")
    monkeypatch.setenv("SEESAW_CACHE", str(tmp_path / "empty"))
    found = seesaw.load(tmp_path / "second").predict(graph)
    np.testing.assert_allclose(found[:, 2:5], expected[:, 2:5], atol=1e-3)

    (copy,) = (tmp_path / "second" / "encoders").iterdir()
    shutil.rmtree(copy)
    copy.symlink_to(tmp_path / "first" / "encoders" / copy.name)
    with pytest.raises(seesaw.SeesawError, match="links to another place"):
        seesaw.load(tmp_path / "second").predict(graph)


@pytest.mark.parametrize("ending", ["csv", "parquet", "npz", "txt"])
def test_a_file_is_replaced_only_if_it_was_an_output(run, files, ending):
    command = ["embed", "edges.csv", "--dim", "4", "--set", "walks=1", "-o", f"v.{ending}"]
    assert [run(*command)[0], run(*command)[0]] == [0, 0]
    Path(f"v.{ending}").write_text("1 1\n2 3\n")
    assert run(*command)[0] == 2
    assert Path(f"v.{ending}").read_text() == "1 1\n2 3\n"


def test_an_interrupt_while_refitting_delivers_the_scored_model(graph):
    class Impatient(seesaw.Progress):
        def start(self, title, done, total):
            if "all that is known" in title:
                raise KeyboardInterrupt

    result = seesaw.compare(graph, "label", methods="linear", refit=True, progress=Impatient())
    assert result.predictions.equals(seesaw.compare(graph, "label", methods="linear").predictions)
    assert not result.summary["delivered"]["refitted"]
