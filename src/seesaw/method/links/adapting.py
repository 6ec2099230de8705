"""Methods in the form in which they read the types, the direction or the times of links."""

from dataclasses import replace
from functools import singledispatch
from typing import Any

from seesaw.features.links.known import Links
from seesaw.method.base import Method
from seesaw.method.featurizer import Featurizer
from seesaw.method.history import HistoryFeatures
from seesaw.method.links.heuristics import Heuristic
from seesaw.method.links.history import HistoryRule, PairFeatures
from seesaw.method.links.pair_trees import PairTrees
from seesaw.method.links.path_trees import PATH_TREES
from seesaw.method.paths import PathFeatures
from seesaw.method.pipeline import Pipeline
from seesaw.method.rules import TableRule
from seesaw.method.tables import for_tables
from seesaw.method.traits import LINKS
from seesaw.method.trees import Trees
from seesaw.settings import names_of


def predicts_links(method: Method) -> bool:
    """Return whether the method, or a form of it, predicts links of some graph."""
    return LINKS[0] in method.traits.predicts or _form_for_links(method) is not None


@singledispatch
def _form_for_links(part: Method | Featurizer, whole: Any = None) -> Method | None:
    """Return the form for links of a pipeline of labels, by its featurizer, if it has one."""
    return None


@_form_for_links.register
def _(part: Pipeline, whole: Any = None) -> Method | None:
    return _form_for_links(part.featurizer, part)


@_form_for_links.register
def _(part: PathFeatures, whole: Pipeline) -> Method | None:
    if whole.model.learner != "trees":
        return None
    usual, own = _settings(Trees()), _settings(whole.model)
    return _path_trees(whole, {name: value for name, value in own.items() if value != usual[name]})


@_form_for_links.register
def _(part: HistoryFeatures, whole: Pipeline) -> Method | None:
    return replace(whole, featurizer=PairFeatures(**_settings(part)))


@singledispatch
def for_links(method: Method, links: Links) -> Method:
    """Return the method as it suits these links, which is often as it is."""
    lacks_times = method.traits.reads_history and not links.is_timed
    return method if lacks_times else _form_for_links(method) or method


@for_links.register
def _(method: Heuristic, links: Links) -> Method:
    if links.is_timed and (method.popularity or method.weight == "one"):
        return HistoryRule("popularity" if method.popularity else "shared", name=method.name)
    return method


@for_links.register
def _(method: PairTrees, links: Links) -> Method:
    settings = _settings(method) | {"likeness": True}
    return method if links.is_unordered else _path_trees(method, settings)


@for_tables.register
def _(method: HistoryRule) -> Method:
    return TableRule(method.rule, name=method.name)


def _path_trees(method: Method, settings: dict[str, Any]) -> Method:
    """Return `path-trees` under the method's name, and without tuning what the user has set."""
    own = {name: value for name, value in settings.items() if name in names_of(PATH_TREES)}
    space = {
        name: each for name, each in PATH_TREES.search_space.items() if name in method.search_space
    }
    return replace(PATH_TREES, **own, name=method.name, search_space=space)


def _settings(method: Method | Featurizer) -> dict[str, Any]:
    return {name: getattr(method, name) for name in names_of(method)}
