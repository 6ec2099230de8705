"""Encoding a column of text or images with a backbone, and caching the results on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from seesaw.arrays import Array
from seesaw.errors import SeesawError, first_line
from seesaw.features.content import Content, Kind
from seesaw.features.pretrained.backbone import Backbone
from seesaw.features.pretrained.copies import copy_of, place_of
from seesaw.features.pretrained.images import ImageBackbone
from seesaw.features.pretrained.text import TextBackbone, Tokens
from seesaw.notes import Note
from seesaw.runtime import Runtime
from seesaw.store.items import ItemCache

_VERSION = 2


class EncodingError(SeesawError, RuntimeError):
    """A model loaded but could not run. As a RuntimeError, it ends only the trial that met it."""


def frozen_vectors(content: Content, name: str, runtime: Runtime) -> tuple[Array, list[Note]]:
    """Return a vector for each node, and notes on how its content was read."""
    if _is_tokens_only(name, content.kind):
        tokens = Tokens(name, copy_of(name, runtime.encoders))
        return tokens.matrix(content.items), tokens.notes(content.items)
    encoded = Encoded(content, name, runtime)
    return encoded.frozen(), encoded.backbone.notes(content.items)


class Encoded:
    """A column of texts or images with the pretrained model that encodes it.

    If the model's `top` blocks will be trained, the input to those blocks is cached as well.
    """

    def __init__(self, content: Content, name: str, runtime: Runtime, top: int = 0) -> None:
        self.backbone = _backbone(name, content.kind, runtime)
        self._content, self._runtime, self._top = content, runtime, top
        key = f"{self.backbone.key}-{_VERSION}"
        self._vectors = ItemCache(key)
        self._lower = (
            ItemCache(f"{key}-below-{top}") if 0 < top < len(self.backbone.blocks) else None
        )
        if self._lower:
            self._check_cut()

    def frozen(self) -> Array:
        """Return every node's vector from the pretrained weights. Call it before any training."""
        content, backbone = self._content, self.backbone
        items = dict(zip(content.digests, content.items, strict=True))
        missing = self._vectors.missing(items)
        missing |= self._lower.missing(items) if self._lower else set()
        # Texts of similar length go together, so that little of a batch is padding.
        waiting = sorted(missing, key=lambda digest: (len(items[digest]), digest))
        if waiting:
            self._runtime.progress.start(
                f"encoding {len(waiting):,} of {content.column!r} with {backbone.name}", 0, 1
            )
        advance = self._runtime.pace()
        with self._runtime.limit_threads(), torch.no_grad(), self._explaining():
            for start in range(0, len(waiting), backbone.batch_size):
                digests = waiting[start : start + backbone.batch_size]
                inputs = backbone.prepare([items[digest] for digest in digests])
                if self._lower:
                    vectors, kept = backbone.run_and_keep(inputs, self._top)
                    self._lower.put(dict(zip(digests, kept, strict=True)))
                else:
                    vectors = backbone.run(inputs)
                self._vectors.put(dict(zip(digests, vectors.cpu().numpy(), strict=True)))
                advance((start + len(digests)) / len(waiting))
        chosen: Array = backbone.choose(np.stack(self._vectors.get(content.digests)))
        return chosen

    def live(self, nodes: Array) -> Tensor:
        """Return these nodes' vectors from the present weights, with gradients."""
        content, backbone = self._content, self.backbone
        if self._lower:
            pooled = backbone.run_top(self._lower.get(content.digests[n] for n in nodes), self._top)
        else:
            pooled = backbone.run(backbone.prepare([content.items[node] for node in nodes]))
        chosen: Tensor = backbone.choose(pooled)
        return chosen

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, TypeError, ValueError, IndexError, AttributeError) as error:
            is_text = self._content.kind == "text"
            raise EncodingError(
                f"{self.backbone.name} cannot encode {self._content.column!r}: "
                f"{first_line(error).rstrip('.')}. Choose another {self._content.kind} encoder"
                + (", or give it fewer tokens with NAME@N." if is_text else ".")
            ) from error

    @torch.no_grad()
    def _check_cut(self) -> None:
        """Refuse a model whose top blocks, run by themselves, give other vectors than the whole."""
        backbone = self.backbone
        with self._explaining():
            inputs = backbone.prepare(self._content.items[:2])
            whole, kept = backbone.run_and_keep(inputs, self._top)
        try:
            error = (backbone.run_top(kept, self._top) - whole).norm() / whole.norm()
        except (RuntimeError, TypeError, ValueError, IndexError):
            error = torch.inf
        if not error < (1e-4 if backbone.device == "cpu" else 2e-2):
            raise SeesawError(
                f"{backbone.name} cannot be cut below its top {self._top} blocks. Train it whole "
                "with blocks=all, or choose another backbone."
            )


def write_copy(name: str, kind: Kind, folder: Path) -> None:
    place = place_of(name, folder)
    place.mkdir(parents=True, exist_ok=True)
    if _is_tokens_only(name, kind):
        Tokens(name).tokenizer.save_pretrained(place)
    else:
        _backbone(name, kind, Runtime(1)).save(place)


def _is_tokens_only(name: str, kind: Kind) -> bool:
    return kind == "text" and name.partition("@")[0] == "bpe"


def _backbone(name: str, kind: Kind, runtime: Runtime) -> Backbone:
    load = TextBackbone if kind == "text" else ImageBackbone
    with torch.random.fork_rng([]):  # a model draws random weights before it loads its own
        return load(name, runtime.torch_device, copy_of(name, runtime.encoders))
