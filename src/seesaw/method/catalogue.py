"""The list of methods, and reading a name such as `gcn:aggregation=none` or `deepwalk+grace`."""

import re
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from typing import Literal, get_args

from seesaw.errors import SeesawError, unknown
from seesaw.method.base import Method
from seesaw.method.concat import Concat
from seesaw.method.links.adapting import predicts_links
from seesaw.method.on_edges import for_edges
from seesaw.method.smoothing import with_settings
from seesaw.method.tables import for_tables
from seesaw.method.traits import EDGE_LABELS
from seesaw.notes import Message

Preset = Literal["default", "paper"]

# Each of these modules has a tuple `METHODS`.
_MODULES = (
    "majority",
    "linear",
    "trees",
    "aggregates",
    "skipgram",
    "fastrp",
    "spectral",
    "self_supervised",
    "supervised",
    "semi_supervised",
    "self_training",
    "finetuning",
    "tuned",
    "concat",
    "propagation",
    "smoothing",
    "enriched",
    "paths",
    "metapaths",
    "history",
    "temporal",
    "tables",
    "rules",
    "links.heuristics",
    "links.pair_trees",
    "links.item_based",
    "links.als",
    "links.embeddings",
    "links.habits",
    "links.sasrec",
    "links.reranker",
    "links.rule_trees",
    "links.history",
)

METHODS: dict[str, Method] = {
    method.name: method
    for module in _MODULES
    for method in import_module(f"seesaw.method.{module}").METHODS
}


def resolve(name: str, preset: Preset = "default") -> Method:
    """Return the method NAME[:KEY=VALUE]..., or several of those joined by `+`."""
    pieces = [_resolve_one(piece, preset) for piece in re.split(r"\+(?!\d)", name)]
    return Concat.of(pieces) if pieces[1:] else pieces[0]


def resolve_all(names: str | Iterable[str], preset: Preset = "default") -> dict[str, Method]:
    if not (listed := split_names(names)):
        raise SeesawError(Message("`methods` names no method. `seesaw.methods` lists them."))
    return {name: resolve(name, preset) for name in listed}


def split_names(names: str | Iterable[str]) -> list[str]:
    listed = (name.strip() for name in (names.split(",") if isinstance(names, str) else names))
    return list(dict.fromkeys(filter(None, listed)))


def parse_settings(assignments: Iterable[str]) -> dict[str, str]:
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SeesawError(f"Write the setting {assignment!r} as KEY=VALUE, such as dim=64.")
        settings[key.strip()] = value
    return settings


def describe(method: Method) -> dict[str, str | bool]:
    """Return a method's row of the catalogue."""
    traits = method.traits
    return {
        "method": method.name,
        "family": method.family,
        "summary": method.summary,
        "edges": traits.reads_edges,
        "direction": traits.follows_direction,
        "attributes": traits.reads_attributes,
        "labels": traits.needs_labels,
        "inductive": traits.is_inductive,
        "for_nodes": "labels" in traits.predicts and not traits.reads_tables,
        "for_links": predicts_links(method),
        "for_edges": EDGE_LABELS[0] in for_edges(method).traits.predicts,
        "for_tables": for_tables(method).traits.reads_tables,
        "types": traits.reads_types,
        "time": traits.reads_history or traits.reads_times,
        "citation": method.citation,
    }


def _resolve_one(piece: str, preset: Preset) -> Method:
    name, *assignments = piece.strip().split(":")
    if name.lower() not in METHODS:
        raise unknown("method", name, METHODS)
    listed, settings = METHODS[name.lower()], parse_settings(assignments)
    asked = settings.pop("preset", preset)
    if asked not in get_args(Preset):
        raise unknown("preset", asked, get_args(Preset))
    method = with_settings(listed.paper or listed if asked == "paper" else listed, settings)
    # What the user has set is not searched over.
    space = {key: values for key, values in listed.search_space.items() if key not in settings}
    return replace(method, name=listed.name, search_space=space)
