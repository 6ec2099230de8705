"""Find the node representation that works best on your graph, and learn why.

The names below are the public interface. Everything in the submodules is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seesaw.errors import SeesawError
from seesaw.runtime import Progress

if TYPE_CHECKING:
    from seesaw.api.estimator import NodeEmbedder
    from seesaw.api.functions import (
        amazon_graph,
        compare,
        demo,
        embed,
        inspect,
        load,
        methods,
        read,
        shared_edges,
        study,
    )
    from seesaw.api.results import Embedding, Model, Result, Study
    from seesaw.graph import Graph
    from seesaw.nn.granet import GraNetLayer, connect

__all__ = [
    "Embedding",
    "GraNetLayer",
    "Graph",
    "Model",
    "NodeEmbedder",
    "Progress",
    "Result",
    "SeesawError",
    "Study",
    "amazon_graph",
    "compare",
    "connect",
    "demo",
    "embed",
    "inspect",
    "load",
    "methods",
    "read",
    "shared_edges",
    "study",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `import seesaw` and `seesaw --help` are instant.
    if name in ("GraNetLayer", "connect"):
        return getattr(import_module("seesaw.nn.granet"), name)
    if name == "NodeEmbedder":
        return import_module("seesaw.api.estimator").NodeEmbedder
    if name in __all__:
        return getattr(import_module("seesaw.api.functions"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("seesaw-graph")
    raise AttributeError(f"module 'seesaw' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
