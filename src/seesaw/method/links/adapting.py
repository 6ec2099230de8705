"""Methods in the form in which they read the types, the direction or the times of links."""

from dataclasses import replace
from typing import Any, cast

from seesaw.features.links.known import Links
from seesaw.method.base import Method
from seesaw.method.links.history import HistoryRule, OnPairHistory, PairTemporalGnn
from seesaw.method.links.path_trees import PATH_TREES
from seesaw.method.on_columns import TableTrees
from seesaw.method.traits import LINKS
from seesaw.settings import names_of


def predicts_links(method: Method) -> bool:
    """Return whether the method, or a form of it, predicts links of some graph."""
    return LINKS[0] in method.traits.predicts or _counts_paths(method) or _reads_events(method)


def for_links(method: Method, links: Links) -> Method:
    """Return the method as it suits these links, which is often as it is."""
    own = cast(Any, method)
    if _counts_paths(method):
        listed = _settings(TableTrees())
        changes = {
            k: v
            for k, v in _settings(own.model).items()
            if v != listed[k] and k in names_of(PATH_TREES)
        }
        return replace(PATH_TREES, **changes, name=method.name, search_space=_still_open(method))
    if links.is_timed and _reads_events(method):
        kind = PairTemporalGnn if method.traits.aggregates else OnPairHistory
        return kind(**_settings(method), name=method.name, search_space=method.search_space)
    if (
        links.is_timed
        and method.step_name == "heuristic"
        and (own.popularity or own.weight == "one")
    ):
        return HistoryRule("popularity" if own.popularity else "shared", name=method.name)
    if method.step_name == "pair-trees" and not links.is_unordered:
        shared = {k: v for k, v in _settings(method).items() if k in names_of(PATH_TREES)}
        return replace(
            PATH_TREES, **shared, likeness=True, name=method.name, search_space=_still_open(method)
        )
    return method


def _counts_paths(method: Method) -> bool:
    return method.step_name == "paths" and cast(Any, method).model.learner == "trees"


def _reads_events(method: Method) -> bool:
    return method.step_name in ("history", "temporal-gnn")


def _settings(method: Method) -> dict[str, Any]:
    return {name: getattr(method, name) for name in names_of(method)}


def _still_open(method: Method) -> dict[str, Any]:
    """Return the search space less what the user has set."""
    return {
        key: values for key, values in PATH_TREES.search_space.items() if key in method.search_space
    }
