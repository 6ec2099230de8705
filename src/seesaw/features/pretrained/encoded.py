"""Encoding a column of text or images with a backbone, and caching the results on disk."""

from collections.abc import Iterator, Mapping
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
_TOKENS_AT_ONCE = 1024
_SAMPLE, _MUCH_MORE = 2000, 1.1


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
    `tuned` weights replace some of the pretrained ones. What they encode is not kept on disk, as
    no other run would ask for it.
    """

    def __init__(
        self,
        content: Content,
        name: str,
        runtime: Runtime,
        top: int = 0,
        tuned: Mapping[str, Array] | None = None,
    ) -> None:
        self.backbone = load_backbone(name, content.kind, runtime)
        self.backbone.load(tuned or {})
        self._content, self._runtime, self._top = content, runtime, top
        key = f"{self.backbone.key}-{_VERSION}"
        self._vectors = ItemCache(key, lasts=not tuned)
        is_cut = 0 < top < len(self.backbone.blocks)
        self._lower = ItemCache(f"{key}-below-{top}", lasts=not tuned) if is_cut else None
        if self._lower:
            self._check_cut()

    @property
    def items(self) -> list[str]:
        return self._content.items

    def frozen(self) -> Array:
        """Return every node's vector from the first weights. Call it before any training."""
        content, backbone = self._content, self.backbone
        items = dict(zip(content.digests, content.items, strict=True))
        missing = self._vectors.missing(items)
        missing |= self._lower.missing(items) if self._lower else set()
        waiting = sorted(missing)
        if waiting:
            self._runtime.progress.start(
                f"encoding {len(waiting):,} of {content.column!r} with {backbone.name}", 0, 1
            )
        with self._runtime.limit_threads(), torch.no_grad(), self._explaining():
            for rows in self._batches([items[digest] for digest in waiting]):
                digests = [waiting[row] for row in rows]
                inputs = backbone.prepare([items[digest] for digest in digests])
                if self._lower:
                    vectors, kept = backbone.run_and_keep(inputs, self._top)
                    self._lower.put(dict(zip(digests, kept, strict=True)))
                else:
                    vectors = backbone.run(inputs)
                self._vectors.put(dict(zip(digests, vectors.cpu().numpy(), strict=True)))
        chosen: Array = backbone.choose(np.stack(self._vectors.get(content.digests)))
        return chosen

    def keep_lower(self) -> None:
        """Cache the input to the top blocks, which `live` starts from."""
        if self._lower:
            self.frozen()

    def cuts_texts(self) -> bool:
        """Return whether the backbone misses much of what the items say."""
        backbone, items = self.backbone, self._content.items
        if self._content.kind != "text":
            return False
        some, limit = items[:: len(items) // _SAMPLE + 1], backbone.spans[0]
        return bool(
            backbone.sizes(some, 2 * limit).sum() > _MUCH_MORE * backbone.sizes(some, limit).sum()
        )

    def live(self, nodes: Array) -> Tensor:
        """Return these nodes' vectors from the present weights, with gradients."""
        content, backbone = self._content, self.backbone
        if self._lower:
            pooled = backbone.run_top(self._lower.get(content.digests[n] for n in nodes), self._top)
        else:
            pooled = backbone.run(backbone.prepare([content.items[node] for node in nodes]))
        chosen: Tensor = backbone.choose(pooled)
        return chosen

    def varied(self, nodes: Array, span: int, rng: np.random.Generator) -> Tensor:
        """Return vectors like `live`'s, of inputs that are cut or varied for training."""
        items, backbone = self._content.items, self.backbone
        inputs = backbone.prepare_to_learn([items[node] for node in nodes], span, rng)
        chosen: Tensor = backbone.choose(backbone.run(inputs))
        return chosen

    def present(self, nodes: Array) -> Array:
        """Return these nodes' vectors from the present weights. Equal items are encoded once."""
        content, parts = self._content, dict[int, Array]()
        _, first, place = np.unique(content.numbers[nodes], return_index=True, return_inverse=True)
        with self._runtime.limit_threads(), torch.no_grad(), self._explaining():
            for rows in self._batches([content.items[node] for node in nodes[first]]):
                parts |= dict(zip(rows, self.live(nodes[first[rows]]).cpu().numpy(), strict=True))
        return np.stack([parts[row] for row in place])

    def _batches(self, items: list[str]) -> Iterator[Array]:
        """Yield positions of items of about one length, so that little of a batch is padding."""
        sizes = self.backbone.sizes(items, self.backbone.spans[0])
        order, advance, start = np.argsort(sizes, kind="stable"), self._runtime.pace(), 0
        done = np.cumsum(sizes[order])
        while start < len(order):
            longest = sizes[order[min(start + _TOKENS_AT_ONCE // 4, len(order) - 1)]]
            count = max(self.backbone.batch_size, _TOKENS_AT_ONCE // longest)
            yield order[start : start + count]
            start += count
            advance(done[min(start, len(order)) - 1] / done[-1])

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
        load_backbone(name, kind, Runtime(1)).save(place)


def _is_tokens_only(name: str, kind: Kind) -> bool:
    return kind == "text" and name.partition("@")[0] == "bpe"


def load_backbone(name: str, kind: Kind, runtime: Runtime) -> Backbone:
    load = TextBackbone if kind == "text" else ImageBackbone
    with torch.random.fork_rng([]):  # a model draws random weights before it loads its own
        return load(name, runtime.torch_device, copy_of(name, runtime.encoders))
