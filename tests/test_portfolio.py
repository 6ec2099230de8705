"""The lists of methods that a search tries."""

import tomllib
from collections import defaultdict
from importlib.resources import files

import pytest

from seesaw.automl.portfolio import listed
from seesaw.method.catalogue import resolve

KINDS = list(tomllib.loads(files("seesaw.automl").joinpath("portfolio.toml").read_text()))


@pytest.mark.parametrize("kind", KINDS)
def test_each_list_names_methods_that_exist_and_none_twice(kind):
    core, further = listed(kind, defaultdict(lambda: True))
    assert len({resolve(name).name + name for name in core + further}) == len(core + further)


def test_a_method_is_tried_only_where_its_fact_holds():
    plain, directed = (
        {name for names in listed("many-labels", defaultdict(bool, facts)) for name in names}
        for facts in ({}, {"directed": True})
    )
    assert directed - plain == {
        "dir-sage",
        "graph-linear:directed=true",
        "graph-trees:directed=true",
    }
