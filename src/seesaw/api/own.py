"""A user's own vectors and modules as recipes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.api.embedding import Embedding
from seesaw.catalogue.methods import METHODS
from seesaw.catalogue.recipes import Given, Neural, OwnModule, Recipe
from seesaw.data.columns import rows_of
from seesaw.data.graph import Graph
from seesaw.errors import SeesawError, examples


def own_recipes(own: Mapping[str, Any], graph: Graph) -> dict[str, Recipe]:
    recipes: dict[str, Recipe] = {}
    for name, value in own.items():
        if name.partition(":")[0].lower() in METHODS:
            raise SeesawError(f"{name!r} is one of Seesaw's methods. Give yours another name.")
        if hasattr(value, "state_dict") and not isinstance(value, type):
            raise SeesawError(
                f"Each seed of {name!r} needs fresh weights. Give a function that makes the module "
                "from the number of attributes, such as its class."
            )
        if callable(value):
            trained_like = METHODS["gcn"].default
            assert isinstance(trained_like, Neural)
            recipes[name] = replace(trained_like, module=OwnModule(name, value))
        else:
            recipes[name] = Given(name, _vectors(name, value, graph))
    return recipes


def with_code(recipe: Recipe, own: Mapping[str, Any]) -> Recipe:
    if isinstance(recipe, Neural) and recipe.module:
        return replace(recipe, module=replace(recipe.module, make=own.get(recipe.module.name)))
    return recipe


def _vectors(name: str, given: Any, graph: Graph) -> Any:
    if isinstance(given, Embedding):
        rows = rows_of(pl.Series(graph.ids), list(map(str, given.ids)))
        if len(absent := np.flatnonzero(rows < 0)):
            raise SeesawError(
                f"{name!r} lacks {examples(graph.ids[i] for i in absent)}. Give each a vector."
            )
        given = given.vectors[rows]
    try:
        vectors = np.array(
            given.detach().cpu().numpy() if hasattr(given, "detach") else given, np.float32
        )
    except (TypeError, ValueError):
        vectors = np.empty(0, np.float32)
    if vectors.ndim != 2 or len(vectors) != graph.num_nodes or not np.isfinite(vectors).all():
        raise SeesawError(
            f"{name!r} is neither a function nor a dense matrix of {graph.num_nodes:,} rows of "
            "finite numbers. Give a row for each node, in the order of graph.ids."
        )
    return vectors
