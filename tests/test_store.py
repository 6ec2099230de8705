"""Keys, the cache of steps, and atomic files."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from safetensors.numpy import load_file

import seesaw
from seesaw.method.skipgram import SkipGram
from seesaw.store.bundles import Bundle
from seesaw.store.cache import cached
from seesaw.store.files import atomic
from seesaw.store.keys import content_key


def test_anything_that_differs_changes_the_key():
    eye = np.eye(2, dtype=np.float32)
    values = [
        *(1, 1.0, "1", True, None, (1, 2), ((1,), 2), ("a", "b"), ("ab",), {"a": 1}),
        *(eye, eye.ravel(), eye.view(np.int32), sp.csr_array(eye), sp.csr_array(2 * eye)),
        *(SkipGram(), replace(SkipGram(), q=2.0)),
    ]
    assert len({content_key(value) for value in values}) == len(values)
    assert content_key(eye, {"a": 1, "b": 2}) == content_key(eye.copy(), {"b": 2, "a": 1})


def counting_step():
    calls = []

    def step(version=1, inputs="x", progress=None):
        def compute():
            calls.append(1)
            return Bundle({"a": np.arange(100)}, {"call": len(calls)})

        return cached("test", version, inputs, compute, progress or seesaw.Progress()).info["call"]

    return step


def test_a_step_is_reused_only_for_the_same_inputs_and_version(cache):
    step = counting_step()
    assert [step(), step(), step(version=2), step(inputs="y"), step()] == [1, 1, 2, 3, 1]


@pytest.mark.parametrize("damage", [lambda b: b[:50], lambda b: b[:-1] + b"!", lambda b: b""])
def test_a_damaged_entry_is_computed_again(cache, damage):
    step = counting_step()
    step()
    (entry,) = (cache / "test").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [step(), step()] == [2, 2]


def test_a_cache_that_cannot_be_written_costs_only_a_note(cache):
    cache.write_text("a file where the folder should be")
    heard = seesaw.Progress()
    notes = []
    heard.note = notes.append
    assert counting_step()(progress=heard) == 1
    assert "SEESAW_CACHE" in notes[0]


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "file") as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_concat_trains_nothing_but_its_decoder(graph, cache):
    def entries():
        return {step.name: len(list(step.iterdir())) for step in cache.iterdir()}

    seesaw.compare(graph, "label", methods="deepwalk,walk-gcn", seeds=1, train_only=True)
    assert entries() == {"skipgram": 1, "neural": 1, "decoder": 2}
    seesaw.compare(graph, "label", methods="concat", seeds=1)  # one more for the validation labels
    assert entries() == {"skipgram": 1, "neural": 1, "decoder": 4}


def test_the_safetensors_library_reads_a_bundle(tmp_path):
    kinds = ("f4", "f8", "i1", "i4", "i8", "u1", "?")
    arrays = {kind: np.arange(6).reshape(2, 3).T.astype(kind) for kind in kinds}
    arrays |= {"none": np.empty((0, 2), "f4"), "scalar": np.array(3)}
    Bundle(arrays).write(tmp_path / "b")
    np.testing.assert_equal(found := load_file(tmp_path / "b"), arrays)
    assert all(found[name].dtype == array.dtype for name, array in arrays.items())
