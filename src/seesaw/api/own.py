"""A user's own vectors, estimators, modules and methods as entries of a comparison."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from seesaw.api.embedding import Embedding
from seesaw.data.columns import rows_of
from seesaw.data.table import Table
from seesaw.errors import SeesawError, a_few
from seesaw.method.base import Method
from seesaw.method.estimator import Estimator
from seesaw.method.own import OwnMethod, OwnModule, OwnVectors

# Only the first release's names are refused. A user's entry takes the place of any later method of
# its name, so that adding a method breaks no program.
_RESERVED = (
    "majority linear trees mlp deepwalk node2vec walk-gcn walk-sage walk-appnp walk-linkx ml-gcn "
    "grace gbt bgrl gcn sage deep-gnn gat gatv2 granet-mlp appnp linkx finetune granet concat "
    "label-propagation correct-smooth graph-linear graph-trees structure-trees deepwalk-linear "
    "deepwalk-sage encoder-linear encoder-sage common-neighbours adamic-adar resource-allocation "
    "popularity pair-trees "
)


def own_methods(own: Mapping[str, Any], table: Table) -> dict[str, Method]:
    return {name: _own_method(name, value, table) for name, value in own.items()}


def _own_method(name: str, value: Any, table: Table) -> Method:
    if name.partition(":")[0].lower() in _RESERVED.split():
        raise SeesawError(f"{name!r} is one of Seesaw's methods. Give yours another name.")
    if hasattr(value, "state_dict") and not isinstance(value, type):
        raise SeesawError(
            f"Each seed of {name!r} needs fresh weights. Give a function that makes the module "
            "from the number of attributes, such as its class."
        )
    if isinstance(value, type) and (issubclass(value, Method) or hasattr(value, "get_params")):
        raise SeesawError(f"{name!r} is a class. Give an instance, as in {value.__name__}().")
    if isinstance(value, Method):
        return OwnMethod.of(name, value)
    if hasattr(value, "get_params"):
        return Estimator.of(name, value)
    if callable(value):
        return OwnModule.of(name, value)
    return OwnVectors(name, _vectors(name, value, table))


def _vectors(name: str, given: Any, table: Table) -> Any:
    if isinstance(given, Embedding):
        rows = rows_of(pl.Series(table.ids), list(map(str, given.ids)))
        if len(absent := np.flatnonzero(rows < 0)):
            raise SeesawError(
                f"{name!r} lacks {a_few(table.ids[i] for i in absent)}. Give each a vector."
            )
        given = given.vectors[rows]
    try:
        vectors = np.array(
            given.detach().cpu().numpy() if hasattr(given, "detach") else given, np.float32
        )
    except (TypeError, ValueError):
        vectors = np.empty(0, np.float32)
    if vectors.ndim != 2 or len(vectors) != table.height or not np.isfinite(vectors).all():
        raise SeesawError(
            f"{name!r} is neither a function nor a dense matrix of {table.height:,} rows of "
            "finite numbers. Give a row for each node, in the order of graph.ids."
        )
    return vectors
