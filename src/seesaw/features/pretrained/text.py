"""Hugging Face text encoders. Only safetensors weights are loaded, and never a model's own code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from seesaw.arrays import Array
from seesaw.errors import SeesawError, counted, first_line, require_extra
from seesaw.features.pretrained.backbone import Backbone
from seesaw.notes import Note

_ROBERTA = "FacebookAI/roberta-base"
_ALIASES = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "roberta-encoded": _ROBERTA,
    "roberta": _ROBERTA,
    "bpe": _ROBERTA,
}
_DEFAULT_TOKENS = 128


class Tokens:
    """The tokenizer of NAME or NAME@TOKENS, which keeps that many tokens of each text."""

    def __init__(self, name: str, copy: str | None = None) -> None:
        base, at, limit = name.rpartition("@")
        self.name, asked = (
            (base, int(limit)) if at and limit.isdecimal() else (name, _DEFAULT_TOKENS)
        )
        self.source = copy or _ALIASES.get(self.name, self.name)
        with _loading(self.name) as transformers:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(
                self.source, trust_remote_code=False
            )
        self.limit = max(min(asked, self.tokenizer.model_max_length), 3)
        self.padding = self.tokenizer.pad_token_id or 0

    def ids(self, texts: list[str], extra: int = 0) -> list[list[int]]:
        rows = self.tokenizer(texts, truncation=True, max_length=self.limit + extra)["input_ids"]
        return [row or [self.padding] for row in rows]

    def notes(self, texts: list[str]) -> list[Note]:
        if cut := sum(len(row) > self.limit for row in self.ids(texts, extra=1)):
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
        """GraNet's byte-pair style: the token ids themselves, as a row of numbers."""
        return np.array(
            [row + [self.padding] * (self.limit - len(row)) for row in self.ids(texts)], np.float32
        )


class TextBackbone(Backbone):
    """The mean of the last hidden states; for `roberta`, the first token's.

    GraNet's two RoBERTa styles are the encoder's output and the input of a classifier's last
    layer. roberta-base has no trained classifier, so what such a head would read stands in.
    """

    def __init__(self, name: str, device: str, copy: str | None = None) -> None:
        self.tokens = Tokens(name, copy)
        with _loading(self.tokens.name) as transformers:
            model = transformers.AutoModel.from_pretrained(
                self.tokens.source, trust_remote_code=False, use_safetensors=True
            )
        self._whole = model
        if model.config.is_encoder_decoder:
            model = model.get_encoder()
        if hasattr(model, "pooler"):
            model.pooler = None  # its weights may be random, and nothing here reads it
        model.config.use_cache = False
        stacks = (module for module in model.modules() if isinstance(module, nn.ModuleList))
        vocabulary = sorted(self.tokens.tokenizer.get_vocab().items())
        setup = repr((vocabulary, self.tokens.limit))
        super().__init__(name, model, list(max(stacks, key=len, default=[])), device, setup)
        self._gives_tuples = False
        if self.blocks:
            self.blocks[-1].register_forward_hook(self._note_output)

    def save(self, folder: Path) -> None:
        with _loading(self.name):
            self._whole.save_pretrained(folder)
            self.tokens.tokenizer.save_pretrained(folder)

    def _note_output(self, block: nn.Module, inputs: Any, output: Any) -> None:
        self._gives_tuples = isinstance(output, tuple)

    def _passed(self, first: Tensor, *rest: Any, **named: Any) -> Any:
        return (first, None) if self._gives_tuples else first

    def prepare(self, items: list[str]) -> dict[str, Tensor]:
        rows = [torch.tensor(row) for row in self.tokens.ids(items)]
        return {
            "input_ids": pad_sequence(rows, batch_first=True, padding_value=self.tokens.padding),
            "attention_mask": pad_sequence(
                [torch.ones_like(row) for row in rows], batch_first=True
            ),
        }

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
        states, mask = self.model(**inputs).last_hidden_state, inputs["attention_mask"][..., None]
        return torch.cat([(states * mask).sum(dim=1) / mask.sum(dim=1), states[:, 0]], dim=1)

    def choose(self, pooled: Any) -> Any:
        half = pooled.shape[1] // 2
        return pooled[:, half:] if self.tokens.name == "roberta" else pooled[:, :half]

    def notes(self, items: list[str]) -> list[Note]:
        return self.tokens.notes(items)


@contextmanager
def _loading(name: str) -> Iterator[Any]:
    """transformers, kept quiet, with its failures worded for the user."""
    transformers = require_extra("transformers", "text", f"The text encoder {name!r}")
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError) as error:
        raise SeesawError(
            f"Cannot load the text encoder {name!r}: {first_line(error)} Name tfidf, bow, "
            f"{', '.join(_ALIASES)}, or a Hugging Face model or folder that has safetensors "
            "weights and needs no code of its own."
        ) from None
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
