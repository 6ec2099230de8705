"""Encoding a column of text or images with a backbone, and caching the results on disk."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from seesaw.arrays import Array
from seesaw.errors import SeesawError, first_line
from seesaw.features.content import Content, Kind
from seesaw.features.pretrained.backbone import Backbone
from seesaw.features.pretrained.copies import copy_of, place_of
from seesaw.features.pretrained.images import ImageBackbone
from seesaw.features.pretrained.text import EXACT, TextBackbone, Tokens
from seesaw.kernels.threads import in_threads
from seesaw.notes import Note
from seesaw.runtime import Runtime
from seesaw.store.items import ItemCache

Found = TypeVar("Found")

_VERSION = 2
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
        self._name, self._content, self._runtime, self._top = name, content, runtime, top
        with runtime.limit_threads(), self._explaining():
            self.backbone = load_backbone(name, content.kind, runtime)
            self.backbone.load(tuned or {})
            is_cut = 0 < top < len(self.backbone.blocks) and self._can_be_cut()
        key = f"{self.backbone.key}-{_VERSION}"
        self._vectors = ItemCache(key, lasts=not tuned)
        self._lower = ItemCache(f"{key}-below-{top}", lasts=not tuned) if is_cut else None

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
        ordered = [items[digest] for digest in waiting]

        def encode(rows: Array) -> tuple[Tensor, list[Array]]:
            inputs = backbone.prepare([ordered[row] for row in rows])
            if self._lower:
                return backbone.run_and_keep(inputs, self._top)
            return backbone.run(inputs), []

        with closing(self._in_pieces(encode, ordered)) as pieces:
            for rows, (vectors, kept) in pieces:
                digests = [waiting[row] for row in rows]
                if self._lower:
                    self._lower.put(dict(zip(digests, kept, strict=True)))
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

    def sizes(self, nodes: Array, span: int = 0) -> Array:
        items = [self._content.items[node] for node in nodes]
        return self.backbone.sizes(items, span or self.backbone.spans[0])

    def live(self, nodes: Array) -> Tensor:
        """Return these nodes' vectors from the present weights, with gradients."""
        return joined(self.backbone.pieces(self.sizes(nodes)), lambda rows: self.piece(nodes[rows]))

    def varied(self, nodes: Array, span: int, rng: np.random.Generator) -> Tensor:
        """Return vectors like `live`'s, of inputs that are cut or varied for training."""
        items, backbone = self._content.items, self.backbone

        def encode(rows: Array) -> Any:
            inputs = backbone.prepare_to_learn([items[node] for node in nodes[rows]], span, rng)
            return backbone.choose(backbone.run(inputs))

        return joined(backbone.pieces(self.sizes(nodes, span)), encode)

    def piece(self, nodes: Array) -> Tensor:
        """Return the vectors of nodes that pass through the model together."""
        content, backbone = self._content, self.backbone
        if self._lower:
            pooled = backbone.run_top(self._lower.get(content.digests[n] for n in nodes), self._top)
        else:
            pooled = backbone.run(backbone.prepare([content.items[node] for node in nodes]))
        chosen: Tensor = backbone.choose(pooled)
        return chosen

    def present(self, nodes: Array) -> Array:
        """Return these nodes' vectors from the present weights. Equal items are encoded once."""
        content, parts = self._content, dict[int, Array]()
        _, first, place = np.unique(content.numbers[nodes], return_index=True, return_inverse=True)
        items = [content.items[node] for node in nodes[first]]
        for rows, vectors in self._in_pieces(lambda rows: self.piece(nodes[first[rows]]), items):
            parts |= dict(zip(rows, vectors.cpu().numpy(), strict=True))
        return np.stack([parts[row] for row in place])

    def _in_pieces(
        self, encode: Callable[[Array], Found], items: list[str]
    ) -> Generator[tuple[Array, Found], None, None]:
        """Yield the positions of each piece of the items, and what `encode` makes of them."""
        runtime, backbone = self._runtime, self.backbone
        sizes, advance, done = backbone.sizes(items, backbone.spans[0]), runtime.pace(), 0
        # A core does best with a piece of its own. Threads would share a cut model's hooks.
        threads = runtime.threads if backbone.device == "cpu" and not self._lower else 1
        each = replace(runtime, threads=runtime.threads // threads)

        def work(rows: Array) -> tuple[Array, Found]:
            torch.set_num_threads(each.threads)
            with torch.no_grad(), self._explaining():
                return rows, encode(rows)

        results, total = in_threads(work, backbone.pieces(sizes), threads), sizes.sum()
        with each.limit_threads(), closing(results):
            for rows, found in results:
                yield rows, found
                done += sizes[rows].sum()
                advance(done / total)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except SeesawError:
            raise
        except (RuntimeError, TypeError, ValueError, IndexError, AttributeError) as error:
            is_text = self._content.kind == "text"
            raise EncodingError(
                f"{self._name} cannot encode {self._content.column!r}: "
                f"{first_line(error).rstrip('.')}. Choose another {self._content.kind} encoder"
                + (", or give it fewer tokens with NAME@N." if is_text else ".")
            ) from error

    @torch.no_grad()
    def _can_be_cut(self) -> bool:
        """Return whether the top blocks, run by themselves, give the vectors of the whole."""
        backbone = self.backbone
        whole, kept = backbone.run_and_keep(backbone.prepare(self._content.items[:2]), self._top)
        try:
            error = (backbone.run_top(kept, self._top) - whole).norm() / whole.norm()
        except (RuntimeError, TypeError, ValueError, IndexError):
            return False
        return bool(error < (1e-4 if backbone.device == "cpu" else 2e-2))


def joined(pieces: list[Array], encode: Callable[[Array], Tensor]) -> Tensor:
    """Return what `encode` makes of each piece of the positions, in the order of the positions."""
    return torch.cat([encode(rows) for rows in pieces])[np.argsort(np.concatenate(pieces))]


def write_copy(name: str, kind: Kind, folder: Path, *, ran_on_cpu: bool) -> None:
    place = place_of(name, folder)
    place.mkdir(parents=True, exist_ok=True)
    if _is_tokens_only(name, kind):
        Tokens(name).tokenizer.save_pretrained(place)
    else:
        exact = EXACT if kind == "text" and not (ran_on_cpu or name.endswith(EXACT)) else ""
        load_backbone(name + exact, kind, Runtime(1)).save(place)


def _is_tokens_only(name: str, kind: Kind) -> bool:
    return kind == "text" and name.partition("@")[0] == "bpe"


def load_backbone(name: str, kind: Kind, runtime: Runtime) -> Backbone:
    load = TextBackbone if kind == "text" else ImageBackbone
    with torch.random.fork_rng([]):  # a model draws random weights before it loads its own
        return load(name, runtime.torch_device, copy_of(name, runtime.encoders))
