"""Seesaw inside other programs, which start threads and fork."""

import os
import subprocess
import sys

import pytest

import seesaw

THREADS = """
from concurrent.futures import ThreadPoolExecutor
import numba, seesaw
model = seesaw.load("out")
graph = seesaw.read("edges.csv", nodes="nodes.csv", features="features.npy")
with ThreadPoolExecutor(4) as pool:
    found = list(pool.map(lambda _: model.predict(graph, threads=2), range(80)))
print(numba.threading_layer(), all(each.equals(found[0]) for each in found))
"""
FORK = """
import os, seesaw
model = seesaw.load("out")
graph = seesaw.read("edges.csv", nodes="nodes.csv", features="features.npy")
if os.fork():
    os.wait()
else:
    reads = [(read, "edges.csv") for read in (seesaw.read, seesaw.read_database)]
    for call, given in (model.predict, graph), *reads:
        try:
            call(given)
        except seesaw.SeesawError as error:
            print(error)
"""
PRELOAD = """
import os, seesaw
model = seesaw.load("out")
if os.fork():
    os.wait()
else:
    print(len(model.predict(seesaw.read("edges.csv", nodes="nodes.csv", features="features.npy"))))
"""


@pytest.fixture
def printed(files, graph):
    seesaw.compare(graph, "label", methods="graph-linear", seeds=1).save("out")

    def run(program, **variables):
        command, environment = [sys.executable, "-c", program], os.environ | variables
        return subprocess.check_output(command, text=True, env=environment, timeout=300)

    return run


def test_four_threads_predict_at_once_under_the_pool_that_allows_one(printed):
    assert printed(THREADS, NUMBA_THREADING_LAYER="workqueue").split() == ["workqueue", "True"]


def test_a_forked_child_fails_at_once_with_the_cure(printed):
    assert printed(FORK).count("do not let gunicorn preload") == 3


def test_a_model_may_be_loaded_before_the_fork(printed):
    assert printed(PRELOAD).split() == ["300"]
