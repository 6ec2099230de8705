"""From what a user types, such as `gcn:aggregation=none` or `deepwalk+grace`, to a recipe."""

import re
from collections.abc import Iterable
from typing import get_args

from seesaw.catalogue.methods import METHODS, Preset
from seesaw.catalogue.recipes import Concat, Recipe, Single
from seesaw.catalogue.settings import with_settings
from seesaw.catalogue.traits import (
    family,
    follows_direction,
    needs_labels,
    predicts_links,
    predicts_nodes,
    reads_attributes,
    reads_edges,
    serves_new_nodes,
)
from seesaw.errors import SeesawError, unknown


def resolve(name: str, preset: Preset = "default") -> Recipe:
    """The recipe of NAME[:KEY=VALUE]..., or of several of those joined by `+`."""
    pieces = [_resolve_one(piece, preset) for piece in re.split(r"\+(?!\d)", name)]
    if len(pieces) == 1:
        return pieces[0]
    return joined(pieces)


def joined(recipes: Iterable[Recipe]) -> Concat:
    parts: list[Single] = []
    for recipe in recipes:
        if not isinstance(recipe, Single | Concat):
            raise SeesawError(
                "Only embeddings and networks can be joined, as in deepwalk+grace. List the "
                "others with commas: compare blends their predictions."
            )
        parts += recipe.parts if isinstance(recipe, Concat) else [recipe]
    return Concat(tuple(parts))


def resolve_all(names: str | Iterable[str], preset: Preset = "default") -> dict[str, Recipe]:
    if not (listed := split_names(names)):
        raise SeesawError("--methods names no method. `seesaw methods` lists them.")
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


def describe(name: str) -> dict[str, str | bool]:
    """A method's row of the catalogue."""
    method = METHODS[name]
    recipe = method.default
    return {
        "method": name,
        "family": family(recipe),
        "summary": method.summary,
        "edges": reads_edges(recipe),
        "direction": follows_direction(recipe),
        "attributes": reads_attributes(recipe),
        "labels": needs_labels(recipe),
        "inductive": serves_new_nodes(recipe),
        "for_nodes": predicts_nodes(recipe),
        "for_links": predicts_links(recipe),
        "citation": method.citation,
    }


def _resolve_one(piece: str, preset: Preset) -> Recipe:
    name, *assignments = piece.strip().split(":")
    if name.lower() not in METHODS:
        raise unknown("method", name, METHODS)
    settings = parse_settings(assignments)
    asked = settings.pop("preset", preset)
    if asked not in get_args(Preset):
        raise unknown("preset", asked, get_args(Preset))
    return with_settings(
        METHODS[name.lower()].recipe("paper" if asked == "paper" else "default"), settings
    )
