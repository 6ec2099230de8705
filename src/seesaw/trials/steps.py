"""The cached steps. None of them is given a test label or a test edge."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from seesaw.catalogue.recipes import (
    Given,
    Linear,
    LinkClassic,
    Neural,
    Pretrained,
    SkipGram,
    Smoothing,
    Step,
    Trees,
)
from seesaw.catalogue.traits import reads_matrix
from seesaw.errors import DivergedError
from seesaw.features.encoders import Centred
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle, grouped
from seesaw.store.cache import CacheEntry, cached
from seesaw.store.keys import content_key
from seesaw.training.data import Data, Supervision
from seesaw.trials.raw import frozen_stage, pretrained_vectors

# Raise a version whenever the same inputs would give another result.
VERSIONS = {"skipgram": 2, "neural": 2, "decoder": 1, "tuning": 2, "classic": 2}


def train_step(
    recipe: Step, data: Data, known: Supervision | None, seed: int, runtime: Runtime
) -> Bundle:
    """Its key holds only what the recipe reads, so that other trials can reuse it."""
    if isinstance(recipe, Pretrained):  # which has a cache of its own
        assert data.raw is not None
        started, vectors = time.perf_counter(), pretrained_vectors(recipe, data.raw, runtime)
        info = {"parameters": 0, "seconds": time.perf_counter() - started}
        return Bundle({"vectors": vectors, **Centred.fit(vectors).arrays()}, info)
    if isinstance(recipe, Given):
        arrays = {"vectors": recipe.vectors, "given": recipe.vectors}
        return Bundle(arrays | Centred.fit(recipe.vectors).arrays(), {"parameters": 0})
    if isinstance(recipe, SkipGram):
        from seesaw.training.skipgram import train_skipgram

        return _step(
            "skipgram", train_skipgram, (recipe, data.adjacency, seed), runtime, on_cpu=True
        )
    if isinstance(recipe, Neural) and recipe.tuning:
        assert known is not None
        return _fine_tune(recipe, data, known, seed, runtime)
    is_read = reads_matrix(recipe) or isinstance(recipe, Smoothing)
    data = Data(data.adjacency, data.attributes if is_read else None)
    if not isinstance(recipe, Neural):
        return _step(
            "classic", classic(recipe).fit, (recipe, data, known, seed), runtime, on_cpu=True
        )
    from seesaw.training.neural import train_neural

    if recipe.module:  # its code can change, and is in no key
        return _computed(train_neural, (recipe, data, known, seed), runtime)
    return _step("neural", train_neural, (recipe, data, known, seed), runtime)


def classic(recipe: Step) -> ModuleType:
    """The module of a method outside the grid. Some import torch or LightGBM, so they load late."""
    names = {Linear: "linear", Trees: "trees"}
    name = "pairs" if isinstance(recipe, LinkClassic) else names.get(type(recipe), "propagation")
    return import_module(f"seesaw.training.classic.{name}")


def train_decoder(
    recipe: Neural, data: Data, known: Supervision, seed: int, runtime: Runtime
) -> Bundle:
    from seesaw.training.neural import train_neural

    train = partial(train_neural, with_vectors=False)  # nothing reads a decoder's hidden layer
    return _step("decoder", train, (recipe, data, known, seed), runtime)


def _fine_tune(
    recipe: Neural, data: Data, known: Supervision, seed: int, runtime: Runtime
) -> Bundle:
    """Two steps: the network on the frozen backbone, and then both together."""
    from seesaw.training.tuning import tune

    runtime = replace(runtime, cluster=None)  # the raw files and their encodings are on this disk
    recipe, data, made = frozen_stage(recipe, data, runtime)
    architecture = replace(recipe.architecture, prior="attributes")
    frozen = replace(recipe, architecture=architecture, tuning=None)
    first = replace(known, choices=known.choices and known.choices["frozen"])
    start = train_step(frozen, data, first, seed, runtime)
    given = recipe, data, known, Bundle(start.arrays), seed
    key = given, _setting(runtime, runtime.torch_device)
    epoch = CacheEntry("epoch", VERSIONS["tuning"], key, runtime.progress)
    tuned = _step("tuning", partial(tune, checkpoint=epoch), given, runtime)
    epoch.remove()
    both = {
        "seconds": tuned.info["seconds"] + start.info["seconds"],
        "choices": tuned.info["choices"] | {"frozen": start.info["choices"]},
        "cut_short": start.info["cut_short"],
    }
    return Bundle(tuned.arrays | grouped("input", made.arrays), tuned.info | both)


def _step(
    name: str,
    train: Callable[..., Bundle],
    inputs: tuple[Any, ...],
    runtime: Runtime,
    *,
    on_cpu: bool = False,
) -> Bundle:
    compute, cluster = partial(_computed, train), runtime.cluster
    if cluster is None:
        key = inputs, _setting(runtime, "cpu" if on_cpu else runtime.torch_device)
        return cached(name, VERSIONS[name], key, lambda: compute(inputs, runtime), runtime.progress)
    device = "cpu" if on_cpu else cluster.device
    key = inputs, _setting(replace(runtime, threads=cluster.threads), device)
    with cluster.alone(content_key(name, key)):
        remote = partial(cluster.run, compute, inputs, device, runtime.deadline)
        return cached(name, VERSIONS[name], key, remote, runtime.progress)


def _computed(train: Callable[..., Bundle], inputs: tuple[Any, ...], runtime: Runtime) -> Bundle:
    started = time.perf_counter()
    with runtime.limit_threads():
        result = train(*inputs, runtime)
    if not all(np.isfinite(array).all() for array in result.arrays.values()):
        raise DivergedError("the result")
    if "vectors" in result.arrays:
        result.arrays.update(Centred.fit(result.arrays["vectors"]).arrays())
    result.info["seconds"] = time.perf_counter() - started
    return result


def _setting(runtime: Runtime, device: str) -> tuple[str, bool]:
    """One thread repeats to the bit, so it never takes a result that several threads made."""
    return device, runtime.threads == 1
