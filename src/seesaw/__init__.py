"""Find the node representation that works best on your graph, and learn why.

The names below are the public interface. Everything in the submodules is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seesaw.errors import SeesawError
from seesaw.notes import Note
from seesaw.runtime import Progress

if TYPE_CHECKING:
    from seesaw.api.comparing import compare, demo, load
    from seesaw.api.databases import read_database
    from seesaw.api.describing import inspect, methods
    from seesaw.api.embedding import Embedding, embed
    from seesaw.api.estimator import NodeEmbedder
    from seesaw.api.explaining import Explanation
    from seesaw.api.exploring import Communities, anomalies, communities, draw, similar
    from seesaw.api.model import Model
    from seesaw.api.online import Online
    from seesaw.api.reading import amazon_graph, read, shared_edges
    from seesaw.api.results import Result, Study
    from seesaw.api.studying import study
    from seesaw.data.database import Database
    from seesaw.data.graph import Graph
    from seesaw.method.base import Method
    from seesaw.method.traits import Traits
    from seesaw.nn.granet import GraNetLayer, connect

__all__ = [
    "Communities",
    "Database",
    "Embedding",
    "Explanation",
    "GraNetLayer",
    "Graph",
    "Method",
    "Model",
    "NodeEmbedder",
    "Note",
    "Online",
    "Progress",
    "Result",
    "SeesawError",
    "Study",
    "Traits",
    "amazon_graph",
    "anomalies",
    "communities",
    "compare",
    "connect",
    "demo",
    "draw",
    "embed",
    "inspect",
    "load",
    "methods",
    "read",
    "read_database",
    "shared_edges",
    "similar",
    "study",
]

# Loaded on first use, so that `import seesaw` is instant and each name costs only what it needs.
_HOMES = {
    "api.comparing": ("compare", "demo", "load"),
    "api.databases": ("read_database",),
    "data.database": ("Database",),
    "api.describing": ("inspect", "methods"),
    "api.embedding": ("Embedding", "embed"),
    "api.estimator": ("NodeEmbedder",),
    "api.exploring": ("Communities", "anomalies", "communities", "draw", "similar"),
    "api.reading": ("amazon_graph", "read", "shared_edges"),
    "api.explaining": ("Explanation",),
    "api.model": ("Model",),
    "api.online": ("Online",),
    "api.results": ("Result", "Study"),
    "api.studying": ("study",),
    "data.graph": ("Graph",),
    "method.base": ("Method",),
    "method.traits": ("Traits",),
    "nn.granet": ("GraNetLayer", "connect"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"seesaw.{home}"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("seesaw-graph")
    raise AttributeError(f"module 'seesaw' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
