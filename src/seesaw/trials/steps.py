"""The cached steps. None of them is given a test label or a test edge."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from seesaw.catalogue.recipes import Neural, Single, SkipGram, reads_attributes
from seesaw.errors import DivergedError
from seesaw.features.encoders import Centred
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.store.cache import cached
from seesaw.training.data import Data, Supervision
from seesaw.trials.raw import frozen_stage

# Raise a version whenever the same inputs would give another result.
SKIPGRAM_VERSION = 1
NEURAL_VERSION = 1
TUNING_VERSION = 1


def represent(
    recipe: Single, data: Data, known: Supervision | None, seed: int, runtime: Runtime
) -> Bundle:
    """Train one recipe. Its key holds only what it reads, so that other trials can reuse it."""
    if isinstance(recipe, SkipGram):
        from seesaw.training.skipgram import train_skipgram

        inputs = recipe, data.adjacency, seed
        return _step("skipgram", SKIPGRAM_VERSION, train_skipgram, inputs, runtime, "cpu")
    from seesaw.training.neural import train_neural

    if recipe.tuning:
        recipe, data, _ = frozen_stage(recipe, data, runtime)
        return _fine_tune(recipe, data, known, seed, runtime)
    data = Data(data.adjacency, data.attributes if reads_attributes(recipe) else None)
    given = recipe, data, known, seed
    return _step("neural", NEURAL_VERSION, train_neural, given, runtime, runtime.torch_device)


def _fine_tune(
    recipe: Neural, data: Data, known: Supervision | None, seed: int, runtime: Runtime
) -> Bundle:
    """Two steps: the network on the frozen backbone, and then both together."""
    from seesaw.training.tuning import tune

    frozen = replace(
        recipe, architecture=replace(recipe.architecture, prior="attributes"), tuning=None
    )
    start = represent(frozen, data, known, seed, runtime)
    given = recipe, data, known, Bundle(start.arrays), seed
    tuned = _step("tuning", TUNING_VERSION, tune, given, runtime, runtime.torch_device)
    return Bundle(
        tuned.arrays, tuned.info | {"seconds": tuned.info["seconds"] + start.info["seconds"]}
    )


def decode(recipe: Neural, data: Data, known: Supervision, seed: int, runtime: Runtime) -> Bundle:
    """Train a decoder on frozen vectors."""
    from seesaw.training.neural import train_neural

    def train(*inputs: Any) -> Bundle:
        trained = train_neural(*inputs)
        del trained.arrays["vectors"]  # nothing reads a decoder's hidden layer
        return trained

    given = recipe, data, known, seed
    return _step("decoder", NEURAL_VERSION, train, given, runtime, runtime.torch_device)


def decoder_input(parts: list[Bundle]) -> Data:
    """The centred vectors of the parts side by side, as the attributes of an edgeless graph."""
    joined = np.hstack(
        [(p.arrays["vectors"] - p.arrays["centre"]) / p.arrays["length"] for p in parts]
    )
    return Data(sp.csr_array((len(joined), len(joined)), dtype=np.float32), joined)


def _step(
    name: str,
    version: int,
    train: Callable[..., Bundle],
    inputs: tuple[Any, ...],
    runtime: Runtime,
    device: str,
) -> Bundle:
    def compute() -> Bundle:
        started = time.perf_counter()
        with runtime.limit_threads():
            result = train(*inputs, runtime)
        if not all(np.isfinite(array).all() for array in result.arrays.values()):
            raise DivergedError("the result")
        if "vectors" in result.arrays:
            scaler = Centred.fit(result.arrays["vectors"])
            result.arrays["centre"] = np.array(scaler.centre, np.float32)
            result.arrays["length"] = np.array([scaler.length], np.float32)
        result.info["seconds"] = time.perf_counter() - started
        return result

    # One thread repeats to the bit, so it never takes a result that several threads made.
    setting = device, runtime.threads == 1
    return cached(name, version, (inputs, setting), compute, runtime.progress)
