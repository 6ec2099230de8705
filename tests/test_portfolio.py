"""The lists of methods that a search tries."""

import tomllib
from collections import defaultdict
from importlib.resources import files

import pytest

from benchmarks import planted
from seesaw.automl.portfolio import listed, to_try
from seesaw.method.catalogue import resolve
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

KINDS = list(tomllib.loads(files("seesaw.automl").joinpath("portfolio.toml").read_text()))


@pytest.mark.parametrize("kind", KINDS)
def test_each_list_names_methods_that_exist_and_none_twice(kind):
    for opposite in ("sparse", "dense"):
        core, further = listed(kind, defaultdict(lambda: True, {opposite: False}))
        assert len({resolve(name) for name in core + further}) == len(core + further) >= 5


def test_methods_for_direction_and_for_rare_classes_are_tried_only_there():
    found = {}
    for kind in ("arrows", "rare", "communities"):
        graph = planted.graph(kind, 600, 0)
        names = sum(to_try(make_task(graph, Question("label"), 0)), ())
        assert len(names) > 30
        found[kind] = "dir-sage" in names, any("balance" in name for name in names)
    assert found == {"arrows": (True, False), "rare": (False, True), "communities": (False, False)}
