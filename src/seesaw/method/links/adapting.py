"""Methods in the form in which they read the types, the direction or the times of links."""

from dataclasses import replace
from functools import singledispatch
from typing import Any

from seesaw.features.links.known import Links
from seesaw.method.base import Method
from seesaw.method.history import OnHistory
from seesaw.method.links.heuristics import Heuristic
from seesaw.method.links.history import HistoryRule, OnPairHistory, PairTemporalGnn
from seesaw.method.links.pair_trees import PairTrees
from seesaw.method.links.path_trees import PATH_TREES
from seesaw.method.on_columns import TableTrees
from seesaw.method.paths import OnPaths
from seesaw.method.traits import LINKS
from seesaw.settings import names_of


def predicts_links(method: Method) -> bool:
    """Return whether the method, or a form of it, predicts links of some graph."""
    return LINKS[0] in method.traits.predicts or _has_a_form(method)


@singledispatch
def _has_a_form(method: Method) -> bool:
    return False


@_has_a_form.register
def _(method: OnPaths) -> bool:
    return method.model.learner == "trees"


@_has_a_form.register
def _(method: OnHistory) -> bool:
    return True


@singledispatch
def for_links(method: Method, links: Links) -> Method:
    """Return the method as it suits these links, which is often as it is."""
    return method


@for_links.register
def _(method: OnPaths, links: Links) -> Method:
    if not _has_a_form(method):
        return method
    usual, own = _settings(TableTrees()), _settings(method.model)
    return _path_trees(method, {name: value for name, value in own.items() if value != usual[name]})


@for_links.register
def _(method: OnHistory, links: Links) -> Method:
    if not links.is_timed:
        return method
    kind = PairTemporalGnn if method.traits.aggregates else OnPairHistory
    return kind(**_settings(method), name=method.name, search_space=method.search_space)


@for_links.register
def _(method: Heuristic, links: Links) -> Method:
    if links.is_timed and (method.popularity or method.weight == "one"):
        return HistoryRule("popularity" if method.popularity else "shared", name=method.name)
    return method


@for_links.register
def _(method: PairTrees, links: Links) -> Method:
    settings = _settings(method) | {"likeness": True}
    return method if links.is_unordered else _path_trees(method, settings)


def _path_trees(method: Method, settings: dict[str, Any]) -> Method:
    """Return `path-trees` under the method's name, and without tuning what the user has set."""
    own = {name: value for name, value in settings.items() if name in names_of(PATH_TREES)}
    space = {
        name: each for name, each in PATH_TREES.search_space.items() if name in method.search_space
    }
    return replace(PATH_TREES, **own, name=method.name, search_space=space)


def _settings(method: Method) -> dict[str, Any]:
    return {name: getattr(method, name) for name in names_of(method)}
