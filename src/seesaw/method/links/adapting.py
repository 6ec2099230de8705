"""Methods in the form in which they read the types, the direction or the times of links."""

from dataclasses import replace
from typing import Any, TypeGuard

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
    has_a_form = _counts_paths(method) or isinstance(method, OnHistory)
    return LINKS[0] in method.traits.predicts or has_a_form


def for_links(method: Method, links: Links) -> Method:
    """Return the method as it suits these links, which is often as it is."""
    if _counts_paths(method):
        listed = _settings(TableTrees())
        changes = {
            k: v
            for k, v in _settings(method.model).items()
            if v != listed[k] and k in names_of(PATH_TREES)
        }
        return replace(PATH_TREES, **changes, name=method.name, search_space=_still_open(method))
    if links.is_timed and isinstance(method, OnHistory):
        kind = PairTemporalGnn if method.traits.aggregates else OnPairHistory
        return kind(**_settings(method), name=method.name, search_space=method.search_space)
    if (
        links.is_timed
        and isinstance(method, Heuristic)
        and (method.popularity or method.weight == "one")
    ):
        return HistoryRule("popularity" if method.popularity else "shared", name=method.name)
    if isinstance(method, PairTrees) and not links.is_unordered:
        shared = {k: v for k, v in _settings(method).items() if k in names_of(PATH_TREES)}
        return replace(
            PATH_TREES, **shared, likeness=True, name=method.name, search_space=_still_open(method)
        )
    return method


def _counts_paths(method: Method) -> TypeGuard[OnPaths]:
    return isinstance(method, OnPaths) and method.model.learner == "trees"


def _settings(method: Method) -> dict[str, Any]:
    return {name: getattr(method, name) for name in names_of(method)}


def _still_open(method: Method) -> dict[str, Any]:
    """Return the search space less what the user has set."""
    return {
        key: values for key, values in PATH_TREES.search_space.items() if key in method.search_space
    }
