"""The cached steps. None of them is given a test label or a test edge."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array
from seesaw.catalogue.recipes import Neural, Single, SkipGram, reads_attributes
from seesaw.errors import DivergedError
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.store.cache import cached
from seesaw.training.data import Data, Supervision

# Raise a version whenever the same inputs would give another result.
SKIPGRAM_VERSION = 1
NEURAL_VERSION = 1


def represent(
    recipe: Single, data: Data, known: Supervision | None, seed: int, runtime: Runtime
) -> Bundle:
    """Train one recipe. Its key holds only what it reads, so that other trials can reuse it."""
    if isinstance(recipe, SkipGram):
        from seesaw.training.skipgram import train_skipgram

        inputs = recipe, data.adjacency, seed
        return _step("skipgram", SKIPGRAM_VERSION, train_skipgram, inputs, runtime, "cpu")
    from seesaw.training.neural import train_neural

    if not reads_attributes(recipe):
        data = replace(data, attributes=None)
    given = recipe, data, known, seed
    return _step("neural", NEURAL_VERSION, train_neural, given, runtime, runtime.torch_device)


def decode(recipe: Neural, data: Data, known: Supervision, seed: int, runtime: Runtime) -> Bundle:
    """Train a decoder on frozen vectors."""
    from seesaw.training.neural import train_neural

    def train(*inputs: Any) -> Bundle:
        trained = train_neural(*inputs)
        del trained.arrays["vectors"]  # nothing reads a decoder's hidden layer
        return trained

    given = recipe, data, known, seed
    return _step("decoder", NEURAL_VERSION, train, given, runtime, runtime.torch_device)


def balance(vectors: Array) -> dict[str, Array]:
    """What centres vectors and makes them 1 long on average, so that no part drowns another."""
    centre = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    length = np.sqrt(np.square(vectors - centre).sum(dtype=np.float64) / len(vectors))
    # Vectors that differ by rounding alone have collapsed; don't blow that noise up.
    length = max(length, 1e-4 * float(np.linalg.norm(centre)))
    return {"centre": centre, "length": np.array([length or 1], np.float32)}


def decoder_input(parts: list[Bundle]) -> Data:
    """The balanced vectors of the parts side by side, as the attributes of an edgeless graph."""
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
            result.arrays.update(balance(result.arrays["vectors"]))
        result.info["seconds"] = time.perf_counter() - started
        return result

    # One thread repeats to the bit, so it never takes a result that several threads made.
    setting = device, runtime.threads == 1
    return cached(name, version, (inputs, setting), compute, runtime.progress)
