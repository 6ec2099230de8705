"""Attention over the latest events of an example's ends, whose ages are encoded as in TGAT."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from seesaw.nn.batching import Batch
from seesaw.nn.operations import dropout
from seesaw.nn.settings import Architecture

_FREQUENCIES = 8
_LEAST_INNER_WIDTH = 16  # with fewer units, a seed may lose them all to the ReLU


class Shape(NamedTuple):
    """How a row is laid out: the example's columns, then each end's, and then each end's events."""

    own: int
    ends: int
    of_end: int
    events: int
    of_event: int


class TemporalNetwork(nn.Module):
    """Maps a batch of such rows to a vector for each example."""

    def __init__(self, architecture: Architecture, shape: Shape) -> None:
        super().__init__()
        self.architecture, self.shape, dim = architecture, shape, architecture.dim
        self.width = width = max(dim, _LEAST_INNER_WIDTH)
        self.heads = math.gcd(architecture.heads, width)
        # Ages are logged, so these tell a factor of two from one of a thousand.
        self.frequencies = nn.Parameter(torch.logspace(-1, 0.3, _FREQUENCIES))
        self.message = nn.Linear(shape.of_event - 1 + _FREQUENCIES, width)
        self.context = nn.Linear(shape.own + shape.ends * shape.of_end, shape.ends * width)
        self.attention = nn.Linear(width, self.heads)
        self.update = nn.ModuleList(nn.Linear(width + shape.of_end, dim) for _ in range(shape.ends))
        inputs = shape.own + (2 * shape.ends - 1) * dim
        self.layers = nn.ModuleList(
            nn.Linear(width if depth else inputs, width) for depth in range(architecture.layers)
        )

    def end_vectors(self, rows: Tensor) -> list[Tensor]:
        """Return a vector for each end, from its columns and the events that it attends to."""
        shape, count = self.shape, len(rows)
        context, events = rows.tensor_split([shape.own + shape.ends * shape.of_end], dim=1)
        of_ends = context[:, shape.own :].view(count, shape.ends, shape.of_end)
        events = events.view(count, shape.ends, shape.events, shape.of_event)
        is_there, ages = events[..., :1], events[..., 1:2]
        inputs = torch.cat([ages / 10, events[..., 2:], torch.cos(ages * self.frequencies)], dim=3)
        messages = (
            self.message(inputs) + self.context(context).view(count, shape.ends, 1, -1)
        ).relu()
        # The shares need not add up to 1, so that a few events say less than many.
        strengths = self.attention(messages).clamp(max=20).exp() * is_there
        shares = strengths / (1 + strengths.sum(dim=2, keepdim=True))
        by_head = messages.view(*messages.shape[:3], self.heads, -1)
        received = (shares[..., None] * by_head).sum(dim=2).flatten(2)
        both = torch.cat([received, of_ends], dim=2)
        return [update(both[:, end]) for end, update in enumerate(self.update)]

    def forward(self, batch: Batch) -> Tensor:
        rows = batch.attributes
        assert isinstance(rows, Tensor)
        first, *others = self.end_vectors(rows)
        parts = [rows[:, : self.shape.own], first]
        for second in others:
            parts += [second, first * second]
        vectors, rate = torch.cat(parts, dim=1), self.architecture.dropout * self.training
        for layer in self.layers:
            vectors = dropout(layer(vectors), rate, relu=True)
        return vectors
