"""SASRec: causal self-attention over a source's targets, trained to name the next one."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seesaw.arrays import Array
from seesaw.nn.objectives.base import Trainable
from seesaw.nn.operations import dropout, take_rows

_HEADS = 2
_TOKENS_PER_UPDATE, _TOKENS_AT_ONCE = 2048, 1 << 15
_NEGATIVES = 1024  # shared by a batch; a catalogue of up to twice as many gets a full softmax


class _Block(nn.Module):
    def __init__(self, dim: int, length: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(dim), nn.LayerNorm(dim)])
        self.into, self.out = nn.Linear(dim, 3 * dim), nn.Linear(dim, dim)
        self.up, self.down = nn.Linear(dim, 2 * dim), nn.Linear(2 * dim, dim)
        # Attention knows how far back a target lies, and starts by preferring the recent.
        slopes = torch.linspace(1.0, 0.3, _HEADS)[:, None]
        self.by_age = nn.Parameter(-slopes * torch.log1p(torch.arange(float(length))))

    def forward(self, states: Tensor, rows: int, rate: float) -> Tensor:
        places = np.arange(len(states) // rows)
        ages = torch.as_tensor(places[:, None] - places, device=states.device)
        bias = self.by_age[:, ages.clamp(min=0)].masked_fill(ages < 0, -1e4)
        parts = self.into(self.norms[0](states)).view(rows, len(places), 3, _HEADS, -1)
        queries, keys, values = parts.permute(2, 0, 3, 1, 4)
        weights = (queries @ keys.mT * keys.shape[-1] ** -0.5 + bias).softmax(dim=-1)
        heard = (weights @ values).transpose(1, 2).reshape(states.shape)
        states = states + dropout(self.out(heard), rate)
        return states + dropout(self.down(self.up(self.norms[1](states)).relu()), rate)


class SequenceModel(nn.Module):
    """The table of targets serves as both its input and its output."""

    def __init__(self, targets: int, dim: int, layers: int, length: int) -> None:
        super().__init__()
        self.length = length
        self.table = nn.Parameter(0.02 * torch.randn(targets, dim))
        self.blocks = nn.ModuleList(_Block(dim, length) for _ in range(layers))
        self.first, self.last = nn.LayerNorm(dim), nn.LayerNorm(dim)

    def forward(self, inputs: Tensor, rows: int, rate: float = 0.0) -> Tensor:
        """Return the state after each place, given the vectors of so many rows of targets."""
        states = dropout(self.first(inputs), rate)
        for block in self.blocks:
            states = block(states, rows, rate)
        out: Tensor = self.last(states)
        return out

    @torch.no_grad()
    def states(self, sources: Array, targets: Array, count: int) -> Array:
        """Return each source's state at the end of its sequence, or zeros if it has none."""
        ends = np.searchsorted(sources, np.arange(count), "right")
        sizes = np.minimum(np.diff(ends, prepend=0), self.length)
        found = np.zeros((count, self.table.shape[1]), np.float32)
        for rows in _by_size(sizes, np.flatnonzero(sizes), _TOKENS_AT_ONCE):
            tokens = _windows(targets, ends[rows] - sizes[rows], sizes[rows])
            states = self(take_rows(self.table, tokens.ravel()), len(rows))
            lasts = np.arange(len(rows)) * tokens.shape[1] + sizes[rows] - 1
            found[rows] = take_rows(states, lasts).cpu().numpy()
        return found


def _by_size(sizes: Array, rows: Array, tokens: int) -> list[Array]:
    """Cut the rows into batches of about so many tokens and of like sizes, to spare padding."""
    rows = rows[np.argsort(sizes[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(np.cumsum(sizes[rows]) // tokens)) + 1)[
        : len(rows)
    ]


def _windows(targets: Array, starts: Array, sizes: Array) -> Array:
    """Return a row from each start. A short one runs on, into places that nothing reads."""
    return targets.take(starts[:, None] + np.arange(sizes.max()), mode="clip")


class NextTargetLoss(Trainable):
    """A softmax over the targets, or over the batch's own and a sample of the rest."""

    def __init__(
        self,
        model: SequenceModel,
        sources: Array,
        targets: Array,
        rate: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(rng)
        self.model, self._targets, self._rate = model, targets, rate
        # A long sequence is cut into windows, counted from its end.
        later = np.searchsorted(sources, sources, "right") - 1 - np.arange(len(sources))
        earlier = np.arange(len(sources)) - np.searchsorted(sources, sources)
        ends = np.flatnonzero((later % model.length == 0) & (earlier > 0))
        self._sizes = np.minimum(earlier[ends], model.length)
        self._starts = ends - self._sizes
        self._tokens = int(np.clip(self._sizes.sum() // 16, 64, _TOKENS_PER_UPDATE))
        self.updates_per_epoch = max(len(self._shuffled()), 1)
        self._batches: list[Array] = []
        chances = np.bincount(targets, minlength=len(model.table)) ** 0.5 + 1
        self._chances = chances / chances.sum()
        self._totals = np.cumsum(self._chances)

    def _shuffled(self) -> list[Array]:
        batches = _by_size(self._sizes, self.rng.permutation(len(self._sizes)), self._tokens)
        return [batches[turn] for turn in self.rng.permutation(len(batches))]

    def forward(self) -> Tensor:
        self._batches = self._batches or self._shuffled()
        rows, table = self._batches.pop(), self.model.table
        sizes = self._sizes[rows]
        tokens = _windows(self._targets, self._starts[rows], sizes + 1)
        kept = np.flatnonzero(np.arange(sizes.max()) < sizes[:, None])
        inputs, answers = tokens[:, :-1].ravel(), tokens[:, 1:].ravel()[kept]
        if len(table) <= 2 * _NEGATIVES:
            states = take_rows(self.model(take_rows(table, inputs), len(rows), self._rate), kept)
            truth = torch.as_tensor(answers, dtype=torch.int64, device=table.device)
            return functional.cross_entropy(states @ table.T, truth)
        drawn = np.searchsorted(self._totals[:-1], self.rng.random(_NEGATIVES))
        # One gather, as each makes a gradient of the table's size.
        own, true, others = take_rows(table, np.concatenate([inputs, answers, drawn])).split(
            [len(inputs), len(answers), len(drawn)]
        )
        states = take_rows(self.model(own, len(rows), self._rate), kept)
        stands_for = -np.log(_NEGATIVES * self._chances[drawn], dtype=np.float32)
        scores = torch.addmm(torch.as_tensor(stands_for, device=table.device), states, others.T)
        total = scores[:, 0] - scores.log_softmax(dim=1)[:, 0]  # far quicker than logsumexp
        return functional.softplus(total - (states * true).sum(dim=1)).mean()
