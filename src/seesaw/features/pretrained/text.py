"""Hugging Face tokenizers and text encoders."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from seesaw.arrays import Array
from seesaw.errors import counted
from seesaw.features.pretrained.backbone import Backbone
from seesaw.features.pretrained.hub import ModelFiles
from seesaw.features.pretrained.integers import has_integer_products
from seesaw.features.pretrained.loading import ALIASES, load_model, load_tokenizer, loading
from seesaw.features.pretrained.pooling import MODULES, Pooling, layers_in
from seesaw.features.pretrained.projections import projections_in, put_projections_in, quantise
from seesaw.notes import Note
from seesaw.store.keys import content_key

_DEFAULT_TOKENS = 128
_FEWEST_TO_LEARN_FROM = 16
_TEXTS_AT_ONCE = 4096
EXACT = "@float32"
_IN_INTEGERS = "integers"  # the name of a file that marks a copy of a model that ran so
_MOST_ERROR = 0.1  # of integers, as a share of how far apart the vectors of the samples lie
# Fixed, so that how a model is rounded depends on no data.
_SAMPLES = [
    "The committee met in Geneva on 14 March 1998 to discuss trade and the price of grain.",
    "We propose a fast algorithm that learns sparse models of how proteins interact.",
    "Great kettle, but the lid broke after two weeks. Wouldn't buy it again!",
    "Real Sporting Club & Friends (official page) - Osaka, 東京, São Paulo",
    "Stainless steel hex bolts, M8 x 40 mm, pack of 25",
    "jazz piano",
]


class Tokens:
    """The tokenizer of NAME or NAME@TOKENS, which keeps that many tokens of each text."""

    def __init__(self, name: str, copy: str | None = None) -> None:
        name = name.removesuffix(EXACT)
        base, at, limit = name.rpartition("@")
        self.name, asked = (
            (base, int(limit)) if at and limit.isdecimal() else (name, _DEFAULT_TOKENS)
        )
        with loading(self.name) as transformers:
            self.files = ModelFiles(copy or ALIASES.get(self.name, self.name))
            self.tokenizer = load_tokenizer(transformers, self.files)
        self.limit = max(min(asked, self.tokenizer.model_max_length), 3)
        self.padding = self.tokenizer.pad_token_id or 0
        self._known: dict[int, dict[str, Array]] = {}  # by limit, as each epoch asks again

    def ids(self, texts: list[str], limit: int = 0) -> list[Array]:
        known = self._known.setdefault(limit := limit or self.limit, {})
        new = [text for text in dict.fromkeys(texts) if text not in known]
        for start in range(0, len(new), _TEXTS_AT_ONCE):
            some = new[start : start + _TEXTS_AT_ONCE]
            rows = self.tokenizer(some, truncation=True, max_length=limit)["input_ids"]
            for text, row in zip(some, rows, strict=True):
                known[text] = np.array(row or [self.padding], np.int32)
        return [known[text] for text in texts]

    def count_leading(self, prefix: str) -> int:
        """Count the tokens that come before a text that follows this prefix."""
        ids = self.ids([prefix])[0]
        return len(ids) - (ids[-1] in self.tokenizer.all_special_ids) if prefix else 0

    def notes(self, texts: list[str]) -> list[Note]:
        rows = zip(texts, self.ids(texts), strict=True)
        full = [text for text, row in rows if len(row) == self.limit]
        if cut := sum(len(row) > self.limit for row in self.ids(full, self.limit + 1)):
            return [
                Note(
                    "texts-cut",
                    "{name} read the first {limit} tokens of {texts}. {name}@N sets that limit.",
                    name=self.name,
                    limit=self.limit,
                    texts=counted(cut, "longer text"),
                )
            ]
        return []

    def matrix(self, texts: list[str]) -> Array:
        """Return each text's token ids as a row of numbers, which is GraNet's byte-pair style."""
        matrix = np.full((len(texts), self.limit), self.padding, np.float32)
        for row, ids in zip(matrix, self.ids(texts), strict=True):
            row[: len(ids)] = ids
        return matrix


class TextBackbone(Backbone):
    """A text model whose last hidden states are pooled as its makers meant, or else averaged.

    GraNet's two RoBERTa styles are the encoder's output and the input of a classifier's last
    layer. roberta-base has no trained classifier, so `roberta` gives the first token's state,
    which is what such a head would read.

    Its linear layers run in integers where the processor can, unless that would move its vectors
    much, or its name ends in @float32. The copy of one that ran in floats always does.
    """

    def __init__(self, name: str, device: str, copy: str | None = None) -> None:
        self.tokens = Tokens(name, copy)
        files, is_alias = self.tokens.files, self.tokens.name in ALIASES
        with loading(self.tokens.name) as transformers:
            self._whole, model = load_model(transformers, files)
            if copy:
                self.pooling = Pooling.of_copy(files)
            elif is_alias:
                self.pooling = Pooling()
            else:
                self.pooling = Pooling.stated_in(files, self._whole.config.model_type)
            self._layers = layers_in(files) if copy or not is_alias else []
        self._reads_first = self.tokens.name == "roberta"
        self._is_pooling_guessed = not is_alias and files.is_unknown(MODULES)
        self._prefix_tokens = self.tokens.count_leading(self.pooling.prefix)
        stacks = (module for module in model.modules() if isinstance(module, nn.ModuleList))
        vocabulary = sorted(self.tokens.tokenizer.get_vocab().items())
        setup: Any = repr((vocabulary, self.tokens.limit, self.pooling))
        for layer in self._layers:
            weights = {key: weight.float().numpy() for key, weight in layer.weights.items()}
            setup = setup, layer.config, layer.normalises_first, weights
        super().__init__(name, model, list(max(stacks, key=len, default=[])), device, setup)
        self._gives_tuples = False
        if self.blocks:
            self.blocks[-1].register_forward_hook(self._note_output)
        put_projections_in(self.blocks)
        self.projections = projections_in(self.blocks)
        is_allowed = Path(copy, _IN_INTEGERS).exists() if copy else not name.endswith(EXACT)
        self.is_in_integers = bool(is_allowed and self.projections and has_integer_products(device))
        if self.is_in_integers:
            exact = self._quantise()
            self.is_in_integers = bool(copy) or self._error_from(exact) < _MOST_ERROR
        if self.is_in_integers:
            self.key = content_key(self.key, _IN_INTEGERS)
        else:
            for projection in self.projections:
                projection.use(None)

    def _quantise(self) -> Tensor:
        return quantise(self.projections, self._of_samples)

    def _error_from(self, exact: Tensor) -> float:
        return float((self._of_samples() - exact).norm() / (exact - exact.mean(dim=0)).norm())

    def _of_samples(self) -> Tensor:
        vectors: Tensor = self.choose(self.run(self.prepare(_SAMPLES)))
        return vectors

    def load(self, weights: Mapping[str, Array]) -> None:
        super().load(weights)
        if weights and self.is_in_integers:
            self._quantise()

    def save(self, folder: Path) -> None:
        self._save_model(folder)
        if self.is_in_integers:
            (folder / _IN_INTEGERS).touch()
        self.pooling.save(folder, self._layers)

    def export(self, folder: Path) -> None:
        self.tokens.tokenizer.model_max_length = self.tokens.limit
        self._save_model(folder)
        pooling = replace(self.pooling, modes=("cls",)) if self._reads_first else self.pooling
        with torch.no_grad():
            inputs = {key: value.to(self.device) for key, value in self.prepare(["a"]).items()}
            width = self.model(**inputs).last_hidden_state.shape[2]
        pooling.export(folder, width, self.tokens.limit, self._layers)

    def _save_model(self, folder: Path) -> None:
        with loading(self.name):
            self._whole.save_pretrained(folder)
            self.tokens.tokenizer.save_pretrained(folder)

    def _note_output(self, block: nn.Module, inputs: Any, output: Any) -> None:
        self._gives_tuples = isinstance(output, tuple)

    def _passed(self, first: Tensor, *rest: Any, **named: Any) -> Any:
        return (first, None) if self._gives_tuples else first

    def _prefixed(self, items: list[str]) -> list[str]:
        return [self.pooling.prefix + item for item in items]

    def prepare(self, items: list[str]) -> dict[str, Tensor]:
        return self._padded(self.tokens.ids(self._prefixed(items)))

    def prepare_to_learn(
        self, items: list[str], span: int, rng: np.random.Generator
    ) -> dict[str, Tensor]:
        return self._padded(self.tokens.ids(self._prefixed(items), span))

    @property
    def spans(self) -> list[int]:
        spans = [self.tokens.limit]
        while spans[-1] // 2 >= _FEWEST_TO_LEARN_FROM:
            spans.append(spans[-1] // 2)
        return spans

    def sizes(self, items: list[str], span: int) -> Array:
        return np.fromiter(map(len, self.tokens.ids(self._prefixed(items), span)), np.int64)

    def _padded(self, ids: list[Array]) -> dict[str, Tensor]:
        lengths = np.fromiter(map(len, ids), np.int64)
        mask = np.arange(lengths.max()) < lengths[:, None]
        tokens = np.full(mask.shape, self.tokens.padding, np.int64)
        tokens[mask] = np.concatenate(ids)
        return {"input_ids": torch.from_numpy(tokens), "attention_mask": torch.tensor(mask).long()}

    def placeholder(self, activations: list[Array]) -> tuple[dict[str, Tensor], Tensor]:
        rows = [torch.as_tensor(row) for row in activations]
        mask = pad_sequence(
            [torch.ones(len(row), dtype=torch.int64) for row in rows], batch_first=True
        )
        return {"input_ids": mask * 0, "attention_mask": mask}, pad_sequence(rows, batch_first=True)

    def split_rows(self, inputs: dict[str, Tensor], activations: Tensor) -> list[Array]:
        rows = zip(super().split_rows(inputs, activations), inputs["attention_mask"], strict=True)
        return [row[: int(mask.sum())] for row, mask in rows]

    def _run(self, inputs: dict[str, Tensor]) -> Tensor:
        states = self.model(**inputs).last_hidden_state
        pooled = self.pooling(states, inputs["attention_mask"], self._prefix_tokens)
        for layer in self._layers:
            pooled = layer(pooled)
        return torch.cat([pooled, states[:, 0]], dim=1)

    def choose(self, pooled: Any) -> Any:
        if self._layers:
            return pooled[:, : len(self._layers[-1].weights["linear.weight"])]
        width = pooled.shape[1] // (len(self.pooling.modes) + 1)
        return pooled[:, -width:] if self._reads_first else pooled[:, :-width]

    def notes(self, items: list[str]) -> list[Note]:
        notes = self.tokens.notes(self._prefixed(items))
        if prefix := self.pooling.prefix:
            said = "{name} expects {prefix!r} before each text, so that was added."
            notes.append(Note("text-prefix", said, name=self.tokens.name, prefix=prefix))
        if self._is_pooling_guessed:
            said = (
                "The model hub cannot be reached, so it is not known whether {name} has a pooling "
                "of its own. Run this once with a connection."
            )
            notes.append(Note.warning("pooling-unknown", said, name=self.tokens.name))
        return notes
