"""The names that saved models and results store, and turning their owners into JSON and back.

What stands on the left of these tables is frozen, because users' files hold it. The classes,
fields and steps on the right may be renamed freely. A method that is not named here is stored
under its name in the catalogue, which is public and so never changes.
"""

import re
from dataclasses import asdict, is_dataclass
from typing import Any

from seesaw.features import encoders
from seesaw.features.attributes import Block
from seesaw.features.preprocessing import Preprocessing, RawColumn
from seesaw.features.tables.channels import Text
from seesaw.features.tables.plan import Plan
from seesaw.features.view_encoder import ViewEncoder
from seesaw.method.aggregates import NeighbourMeans
from seesaw.method.binned import Binned
from seesaw.method.boosting import Boosting
from seesaw.method.catalogue import METHODS
from seesaw.method.concat import Concat
from seesaw.method.enriched import Enriched, Pretrained, WithTuned
from seesaw.method.estimator import Estimator, OwnPipeline
from seesaw.method.featurizer import Featurizer
from seesaw.method.finetuning import FineTuned
from seesaw.method.history import HistoryFeatures
from seesaw.method.linear import Linear
from seesaw.method.links.habits import OwnHistory
from seesaw.method.links.heuristics import Heuristic
from seesaw.method.links.history import PairFeatures
from seesaw.method.links.pair_trees import PairTrees
from seesaw.method.links.path_trees import PathTrees
from seesaw.method.majority import Majority
from seesaw.method.network import Decoder, Network
from seesaw.method.on_edges import EdgeNetwork, OnEnds, OnRows
from seesaw.method.own import Module, OwnMethod, OwnModule, OwnVectors
from seesaw.method.paths import PathFeatures
from seesaw.method.pipeline import Pipeline
from seesaw.method.propagation import Propagation
from seesaw.method.rules import EdgeRule, TableRule
from seesaw.method.self_training import Student
from seesaw.method.skipgram import SkipGram
from seesaw.method.smoothing import Smoothed, Smoothing
from seesaw.method.tables import TableFeatures
from seesaw.method.temporal import TemporalGnn
from seesaw.method.traits import Traits
from seesaw.method.trees import Trees
from seesaw.method.tuned import TunedEncoder
from seesaw.nn import settings
from seesaw.settings import names_of

_CLASSES: dict[str, type] = {
    "Architecture": settings.Architecture,
    "Schedule": settings.Schedule,
    "Supervised": settings.Supervised,
    "Walk": settings.Walk,
    "Margin": settings.Margin,
    "Grace": settings.Grace,
    "Barlow": settings.Barlow,
    "Bootstrap": settings.Bootstrap,
    "Tuning": settings.FineTuning,
    "Neural": Network,
    "SkipGram": SkipGram,
    "Majority": Majority,
    "Propagation": Propagation,
    "Linear": Linear,
    "TableTrees": Trees,
    "Trees": Trees,
    "Heuristic": Heuristic,
    "PairTrees": PairTrees,
    "Pretrained": Pretrained,
    "Binned": Binned,
    "Smoothing": Smoothing,
    "Concat": Concat,
    "Enriched": Enriched,
    "Smoothed": Smoothed,
    "Stages": settings.Stages,
    "WithTuned": WithTuned,
    "JointEncoder": TunedEncoder,
    "tuned-encoder": TunedEncoder,
    "Student": Student,
    "PathTrees": PathTrees,
    "OwnHistory": OwnHistory,
    "TableRule": TableRule,
    "EdgeRule": EdgeRule,
    "OnRows": OnRows,
    "OnEnds": OnEnds,
    "EdgeNetwork": EdgeNetwork,
    "Given": OwnVectors,
    "OwnModule": Module,
    "OwnMethod": OwnMethod,
    "Estimator": Estimator,
    "Traits": Traits,
    "Centred": encoders.Centred,
    "Numbers": encoders.Numbers,
    "SparseNumbers": encoders.SparseNumbers,
    "Categories": encoders.Categories,
    "Tfidf": encoders.Tfidf,
}
# These are stored as "Neural" too, and told apart by which of these keys is not null.
_NETWORKS: dict[str, type] = {"tuning": FineTuned, "module": OwnModule}
# A pipeline is stored as one kind, with its featurizer's settings beside its learner.
_PIPELINES: dict[str, tuple[type[Featurizer], bool]] = {
    "Aggregated": (NeighbourMeans, False),
    "OnPaths": (PathFeatures, False),
    "OnHistory": (HistoryFeatures, False),
    "TemporalGnn": (HistoryFeatures, True),
    "OnPairHistory": (PairFeatures, False),
    "PairTemporalGnn": (PairFeatures, True),
    "OnTables": (TableFeatures, False),
    "TablesGnn": (TableFeatures, True),
}
# Only the fields whose names differ.
_FIELDS: dict[type, dict[str, str]] = {
    Concat: {"parts": "joined"},
    FineTuned: {"tuning": "fine_tuning"},
    OwnModule: {"module": "own"},
    OwnVectors: {"name": "own_name"},
    OwnMethod: {"name": "own_name", "traits": "own_traits"},
}
# Of targets and of the encoder of views, by their names here.
_STORED_AS = {"level": "cases", "has_times": "has_moments"}
# Fields that said only how a model was trained, and are gone.
_DROPPED = ("kind", "joint_epochs")
# So that a recipe which does not use these reads as it did before they were added.
_ONLY_IF_SET = ("relations", "directed", "balance", "examples")
_USUAL = {"bins": 63, "loss": "l2"}
# "part" is followed by a number.
_STEPS = {
    "part": "part",
    "extra": "extra",
    "encoder": "encoder",
    "decoder": "decoder",
    "smoothing": "smoothing",
}

for _method in METHODS.values():
    if _featurizer := vars(_method).get("featurizer"):
        if (_parts := (type(_featurizer), _featurizer.events)) not in _PIPELINES.values():
            _PIPELINES[_method.name] = _parts
    elif type(_method) not in (*_CLASSES.values(), *_NETWORKS.values()):
        _CLASSES[_method.name] = type(_method)
_KINDS = {kind: name for name, kind in _CLASSES.items()}
_KINDS |= dict.fromkeys((Decoder, *_NETWORKS.values()), "Neural")


def to_json(value: Any) -> Any:
    """Return a method, or any of its settings, as it is stored."""
    if not is_dataclass(value):
        return [to_json(item) for item in value] if isinstance(value, tuple) else value
    if featurizer := vars(value).get("featurizer"):
        name = _inverse(_PIPELINES)[type(featurizer), featurizer.events]
        own = {key: item for key, item in vars(featurizer).items() if key != "events"}
        own = {key: item for key, item in own.items() if item or key not in _ONLY_IF_SET}
        return {"kind": name, "model": to_json(vars(value)["model"]), **own}
    kind, renamed = _KINDS[type(value)], _inverse(_FIELDS.get(type(value), {}))
    stored = {renamed.get(name, name): to_json(getattr(value, name)) for name in names_of(value)}
    stored = {key: item for key, item in stored.items() if item or key not in _ONLY_IF_SET}
    if issubclass(type(value), Boosting):
        stored = {key: item for key, item in stored.items() if item != _USUAL.get(key, ...)}
    absent = {key: None for key in _NETWORKS if kind == "Neural" and key not in stored}
    return {"kind": kind, **stored, **absent}


def from_json(stored: Any, network: type = Network) -> Any:
    """Return what `to_json` was given. A plain network becomes a `network`."""
    if not isinstance(stored, dict):
        return tuple(map(from_json, stored)) if isinstance(stored, list) else stored
    if stored["kind"] in _PIPELINES:
        featurizer, events = _PIPELINES[stored["kind"]]
        own = {key: item for key, item in stored.items() if key not in ("kind", "model")}
        parts = featurizer(**own, events=events), from_json(stored["model"])
        return (TemporalGnn if events else OwnPipeline if parts[1].traits.is_own else Pipeline)(
            *parts
        )
    kind = _CLASSES[stored["kind"]]
    if kind is Network:
        kind = next((other for key, other in _NETWORKS.items() if stored.get(key)), network)
    renamed = _FIELDS.get(kind, {})
    given = (name for name in stored if name not in _DROPPED and stored[name] is not None)
    return kind(**{renamed.get(name, name): from_json(stored[name]) for name in given})


def stored_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {_STORED_AS.get(name, name): value for name, value in fields.items()}


def loaded_fields(stored: dict[str, Any]) -> dict[str, Any]:
    return {_inverse(_STORED_AS).get(name, name): value for name, value in stored.items()}


def stored_step(name: str) -> str:
    return re.sub(r"\D+", lambda found: _inverse(_STEPS)[found[0]], name)


def loaded_step(name: str) -> str:
    return re.sub(r"\D+", lambda found: _STEPS[found[0]], name)


def preprocessing_to_json(preprocessing: Preprocessing) -> dict[str, Any]:
    def stored(blocks: list[Block]) -> list[dict[str, Any]]:
        return [asdict(block) | {"kind": _KINDS[type(block.encoder)]} for block in blocks]

    view_encoder, plan = preprocessing.view_encoder, preprocessing.tables
    texts = {
        name: [*stored([text.block]), text.projection]
        for name, text in (plan.texts if plan else {}).items()
    }
    return {
        **({"tables": plan.to_json() | {"texts": texts}} if plan else {}),
        **(
            {"layout": stored_fields(vars(view_encoder)) | {"blocks": stored(view_encoder.blocks)}}
            if view_encoder
            else {}
        ),
        "blocks": stored(preprocessing.blocks),
        "raw": preprocessing.raw and vars(preprocessing.raw),
        "other_blocks": stored(preprocessing.other_blocks),
    }


def preprocessing_from_json(stored: dict[str, Any]) -> Preprocessing:
    def block(entry: dict[str, Any]) -> Block:
        plain = {key: value for key, value in entry.items() if key != "kind"}
        return Block(**plain | {"encoder": _CLASSES[entry["kind"]](**entry["encoder"])})

    blocks, others = (list(map(block, stored[key])) for key in ("blocks", "other_blocks"))
    if view_encoder := stored.get("layout"):
        view_encoder = ViewEncoder(
            **loaded_fields(view_encoder | {"blocks": list(map(block, view_encoder["blocks"]))})
        )
    if plan := stored.get("tables"):
        plan = Plan.from_json(
            plan, {name: Text(block(own), rest) for name, (own, rest) in plan["texts"].items()}
        )
    return Preprocessing(
        blocks, stored["raw"] and RawColumn(**stored["raw"]), others, view_encoder, plan
    )


def _inverse(names: dict[str, Any]) -> dict[Any, str]:
    return {value: key for key, value in names.items()}
