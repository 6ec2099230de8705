"""Changing a recipe by flat KEY=VALUE settings, and storing it as JSON."""

import math
from collections.abc import Mapping
from dataclasses import Field, fields, is_dataclass, replace
from typing import Any, TypeVar, get_args

from seesaw.catalogue import recipes
from seesaw.catalogue.recipes import (
    OBJECTIVES,
    Architecture,
    Concat,
    Enriched,
    Linear,
    Neural,
    Pretrained,
    Recipe,
    Schedule,
    Single,
    SkipGram,
    Smoothed,
    Tabular,
    Walk,
)
from seesaw.catalogue.traits import is_supervised
from seesaw.errors import SeesawError, unknown

Section = TypeVar("Section")

# The skip-gram kernel has no layers. These settings move its recipe to the torch trainer.
_GRID_SETTINGS = ("aggregation", "rank")
_MORE_BLOCKS_THAN_ANY_MODEL = 10_000


def setting_names(recipe: Recipe) -> list[str]:
    match recipe:
        case Concat(parts):
            return list(dict.fromkeys(name for part in parts for name in setting_names(part)))
        case Neural(architecture, objective, schedule, tuning):
            sections = filter(None, (architecture, objective, schedule, tuning))
            return ["objective", *(name for section in sections for name in _names(section))]
        case Enriched(Pretrained(), model):
            return ["encoder", *setting_names(model)]
        case Enriched(_, model) | Smoothed(model):
            return setting_names(model)
        case SkipGram():
            return [*_names(recipe), *_GRID_SETTINGS]
    return _names(recipe)


def with_settings(recipe: Recipe, settings: Mapping[str, object]) -> Recipe:
    """The recipe with these settings changed. Values may be text, as on a command line."""
    settings = dict(settings)
    if "smooth" in settings:
        is_smoothed = _choice("smooth", settings.pop("smooth"), ("true", "false")) == "true"
        model = with_settings(recipe.model if isinstance(recipe, Smoothed) else recipe, settings)
        return Smoothed(model) if is_smoothed else model
    if isinstance(recipe, Smoothed):
        return replace(recipe, model=with_settings(recipe.model, settings))
    if isinstance(recipe, Single):
        return _change(recipe, settings)
    _refuse_unknown(recipe, settings)
    if isinstance(recipe, Concat):
        parts = enumerate(recipe.parts)
        return Concat(tuple(_change(part, _share(recipe, i, settings)) for i, part in parts))
    if isinstance(recipe, Enriched):
        extra = Pretrained(str(settings.pop("encoder"))) if "encoder" in settings else recipe.extra
        model = with_settings(recipe.model, settings)
        assert isinstance(model, Neural | Linear)
        return Enriched(extra, model)
    changed = _change_section(recipe, settings)
    if isinstance(changed, Tabular) and not (
        changed.attributes or changed.structure or changed.labels
    ):
        raise SeesawError("That leaves no columns. Keep attributes, structure or labels true.")
    return changed


def to_json(value: Any) -> Any:
    if is_dataclass(value):
        stored = {name: to_json(getattr(value, name)) for name in _names(value)}
        return {"kind": type(value).__name__, **stored}
    return [to_json(item) for item in value] if isinstance(value, tuple) else value


def from_json(stored: Any) -> Any:
    if isinstance(stored, dict):
        kinds = {name: kind for name, kind in vars(recipes).items() if is_dataclass(kind)}
        values = {name: from_json(item) for name, item in stored.items() if name != "kind"}
        return kinds[stored["kind"]](**values)  # type: ignore[operator]
    return tuple(map(from_json, stored)) if isinstance(stored, list) else stored


def _change(recipe: Single, settings: Mapping[str, object]) -> Single:
    if isinstance(recipe, SkipGram) and any(name in settings for name in _GRID_SETTINGS):
        recipe = _on_grid(recipe)
    if isinstance(recipe, SkipGram):
        _refuse_unknown(recipe, settings)
        return _change_section(recipe, settings)
    if "objective" in settings:
        name = str(settings["objective"])
        if name not in OBJECTIVES:
            raise unknown("objective", name, OBJECTIVES)
        if type(recipe.objective) is not OBJECTIVES[name]:
            schedule = WALK_SCHEDULE if name == "walk" else Schedule(check_every=5, patience=10)
            recipe = replace(recipe, objective=OBJECTIVES[name](), schedule=schedule)
    _refuse_unknown(recipe, settings)
    architecture = _change_section(recipe.architecture, settings)
    if architecture.rank > architecture.dim:
        raise SeesawError(
            f"rank={architecture.rank} is above the width, dim={architecture.dim}. "
            "Lower the rank or raise dim."
        )
    if not architecture.layers and (
        architecture.prior != "table" or architecture.aggregation not in ("none", "mean", "appnp")
    ):
        raise SeesawError("With layers=0 this model has no layer to learn. Set layers=1 or more.")
    schedule = _change_section(recipe.schedule, settings)
    per_node = architecture.prior in ("table", "adjacency")
    if schedule.batching != "full" and (per_node or not is_supervised(recipe)):
        raise SeesawError(
            f"batching={schedule.batching} serves supervised methods on attributes, such as sage. "
            "Leave it out for this one."
        )
    tuning = recipe.tuning and _change_section(recipe.tuning, settings)
    if (architecture.prior == "backbone") != bool(tuning) or (tuning and not is_supervised(recipe)):
        raise SeesawError(
            "A backbone is fine-tuned on labels. Start from finetune or granet, and keep their "
            "prior and objective."
        )
    objective = _change_section(recipe.objective, settings)
    return Neural(architecture, objective, schedule, tuning, recipe.module)


WALK_SCHEDULE = Schedule(epochs=50, max_updates=100, check_every=5, patience=6)


def _on_grid(recipe: SkipGram) -> Neural:
    walk = Walk(recipe.walks, recipe.length, recipe.window, recipe.negatives, recipe.p, recipe.q)
    return Neural(
        Architecture(prior="table", layers=0, dim=recipe.dim),
        replace(walk, batch=1024, pairs=131072, scale=1.0),
        Schedule(epochs=200, max_updates=200, lr=0.01, check_every=10, patience=6),
    )


def _share(recipe: Concat, index: int, settings: Mapping[str, object]) -> dict[str, object]:
    """One part's settings: those it knows, with the whole's width and rank divided up."""
    known, count = setting_names(recipe.parts[index]), len(recipe.parts)
    share = {name: value for name, value in settings.items() if name in known}
    for spec in fields(Architecture):
        if spec.name in ("dim", "rank") and spec.name in share:
            whole = _checked(spec, share[spec.name])
            if 0 < whole < count:
                raise SeesawError(f"{count} parts can't share {spec.name}={whole}. Raise it.")
            share[spec.name] = (whole + index) // count
    return share


def _names(section: Any) -> list[str]:
    return [spec.name for spec in fields(section) if spec.compare]


def _refuse_unknown(recipe: Recipe, settings: Mapping[str, object]) -> None:
    known = setting_names(recipe)
    for name in settings:
        if name not in known:
            raise unknown("setting", name, known, " for this method")


def _change_section(section: Section, settings: Mapping[str, object]) -> Section:
    known: Any = section
    changes = {f.name: _checked(f, settings[f.name]) for f in fields(known) if f.name in settings}
    changed: Section = replace(known, **changes)
    return changed


def _choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    if (text := str(value).strip().lower()) not in choices:
        raise unknown(name, text, choices)
    return text


def _checked(spec: Field[Any], value: object) -> Any:
    if spec.type is str:
        return str(value)
    text = str(value).strip().lower()
    if (spec.name, text) == ("blocks", "all"):
        return _MORE_BLOCKS_THAN_ANY_MODEL
    if choices := ("true", "false") if spec.type is bool else get_args(spec.type):
        text = _choice(spec.name, text, choices)
        return text == "true" if spec.type is bool else text
    low, high, above = (spec.metadata[key] for key in ("low", "high", "above"))
    try:
        number = int(text) if spec.type is int else float(text)
    except ValueError:
        number = math.nan
    if not (low < number < high or (number == low and not above)):
        kind = "a whole number" if spec.type is int else "a number"
        bounds = f"above {low}" if above else f"of at least {low}"
        bounds += f" and below {high}" if math.isfinite(high) else ""
        raise SeesawError(f"{spec.name}={value} is not possible. Give {kind} {bounds}.")
    return number
