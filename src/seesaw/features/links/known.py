"""The links that a model may read, and the two ways of asking it about others."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr, unique
from seesaw.data.dataset import ALWAYS

SOURCE, TARGET = 0, 1
ANY_KIND = -1  # of a node that may stand at either end
_SPARSE_DEGREE = 10


@dataclass(frozen=True)
class Pairs:
    """Pairs of nodes, each under a relation and perhaps at a cutoff."""

    ends: Array  # pairs x 2
    relations: Array
    times: Array | None = None

    @classmethod
    def of(cls, examples: "Array | Pairs") -> "Pairs":
        """Return the pairs as they are, or an array of ends under the only relation."""
        return (
            examples
            if isinstance(examples, Pairs)
            else cls(examples, np.zeros(len(examples), np.int64))
        )

    @classmethod
    def joined(cls, parts: "list[Pairs]") -> Self:
        times = [part.times for part in parts if part.times is not None]
        return cls(
            np.vstack([part.ends for part in parts]),
            np.concatenate([part.relations for part in parts]),
            np.concatenate(times) if times else None,
        )

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, rows: Array | slice) -> Self:
        times = None if self.times is None else self.times[rows]
        return replace(self, ends=self.ends[rows], relations=self.relations[rows], times=times)

    @cached_property
    def later(self) -> Array:
        """How many of the pairs come after each in time."""
        assert self.times is not None
        return len(self) - np.searchsorted(np.sort(self.times), self.times, "right")

    def with_ends(self, side: int | Array, nodes: Array) -> Self:
        """Return the pairs with other nodes on this side, or on each pair's own."""
        ends = self.ends.copy()
        ends[np.arange(len(ends)), side] = nodes
        return replace(self, ends=ends)


class Lists(NamedTuple):
    """Asks for a row for each anchor, with the score of every candidate for the other end."""

    relation: int
    side: int  # of the anchors
    anchors: Array


@dataclass(frozen=True)
class Links:
    """A record for each known edge, repeats included, and what may be linked to what."""

    records: Pairs  # in a symmetric graph, with the lower node first
    values: Array | None  # each record's weight or rating
    kinds: Array  # of the nodes
    allowed: Array  # relations x sides x kinds: whether a node of that kind may stand there
    has_loops: Array  # for each relation: whether it ever links a node to itself
    asked: Array  # the relations that are predicted; the others are only read
    is_symmetric: bool
    is_timed: bool = False  # each pair has a cutoff, and may see only the records before it
    has_repeats: bool = False  # a list may hold what its source already has
    # From when each node's attributes are known: never, if it has none. None if no node has any.
    known_at: Array | None = None
    _memo: dict[tuple[int, int], Array] = field(default_factory=dict, compare=False, repr=False)

    @property
    def nodes(self) -> int:
        return len(self.kinds)

    @property
    def relations(self) -> int:
        return len(self.allowed)

    @property
    def is_bipartite(self) -> bool:
        """Whether one relation is asked, and no kind stands on both of its sides."""
        return len(self.asked) == 1 and not self.allowed[self.asked[0]].all(axis=0).any()

    @property
    def is_sparse(self) -> bool:
        """Whether a node has so few links that long paths tell more of it than a vector would."""
        return 2 * len(self.records) < _SPARSE_DEGREE * self.nodes

    @property
    def is_unordered(self) -> bool:
        """Whether its two nodes say all that there is to say of a link."""
        return self.relations == 1 and (self.is_symmetric or self.is_bipartite)

    @property
    def is_known_so_far(self) -> Array:
        """Which nodes' attributes are known by the last record."""
        if self.known_at is None:
            return np.zeros(self.nodes, bool)
        times = self.records.times
        return (
            np.isfinite(self.known_at)
            if times is None
            else self.known_at <= times.max(initial=ALWAYS)
        )

    def __getitem__(self, rows: Array | slice) -> Self:
        values = None if self.values is None else self.values[rows]
        return replace(self, records=self.records[rows], values=values)

    def fits(self, relations: Array | int, side: int, nodes: Array) -> Array:
        """Return whether each node may stand on this side of its relation."""
        kinds = self.kinds[nodes]
        return np.asarray(self.allowed[relations, side, kinds] | (kinds == ANY_KIND))

    def candidates(self, relation: int, side: int) -> Array:
        """Return the nodes that may stand on this side of a relation, in order."""
        return np.flatnonzero(self.places(relation, side) >= 0)

    def places(self, relation: int, side: int) -> Array:
        """Return each node's place among those candidates, or -1."""
        if (relation, side) not in self._memo:
            fits = self.fits(relation, side, np.arange(self.nodes))
            self._memo[relation, side] = np.where(fits, np.cumsum(fits) - 1, -1).astype(np.int32)
        return self._memo[relation, side]

    def is_possible(self, pairs: Pairs) -> Array:
        (sources, targets), relations = pairs.ends.T, pairs.relations
        fit = self.fits(relations, SOURCE, sources) & self.fits(relations, TARGET, targets)
        return np.asarray(fit & (self.has_loops[relations] | (sources != targets)))

    def oriented(self, pairs: Pairs) -> Pairs:
        """Turn round the pairs that are only possible the other way, as an item and its user."""
        turned = replace(pairs, ends=pairs.ends[:, ::-1])
        is_turned = self.is_possible(turned) & ~self.is_possible(pairs)
        return replace(pairs, ends=np.where(is_turned[:, None], turned.ends, pairs.ends))

    def codes(self, pairs: Pairs) -> Array:
        """Return one number for each link, whatever its cutoff."""
        ends = np.sort(pairs.ends, axis=1) if self.is_symmetric else pairs.ends
        start = pairs.relations.astype(np.int64) * self.nodes + ends[:, SOURCE]
        return np.asarray(start * self.nodes + ends[:, TARGET])

    @cached_property
    def _sorted_codes(self) -> Array:
        return np.append(np.sort(self.codes(self.records)), np.iinfo(np.int64).max)

    def holds(self, pairs: Pairs) -> Array:
        codes = self.codes(pairs)
        return np.asarray(self._sorted_codes[np.searchsorted(self._sorted_codes, codes)] == codes)

    def is_new(self, pairs: Pairs) -> Array:
        """Return whether each pair may be suggested, given these links."""
        return np.ones(len(pairs), bool) if self.has_repeats else ~self.holds(pairs)

    def turns_from_the_end(self) -> Array:
        """Return for each record how many later times its source has in an asked relation."""
        times, sources = self.records.times, self.records.ends[:, SOURCE]
        assert times is not None
        ranks = np.unique(times, return_inverse=True)[1]
        width = int(ranks.max(initial=0)) + 1
        keys = sources * width + ranks
        own = unique(keys[np.isin(self.records.relations, self.asked) & (times > ALWAYS)])
        ends = np.searchsorted(own, (sources + 1) * width)
        return np.asarray(ends - np.searchsorted(own, keys, "right"))

    def both_ways(self) -> Self:
        """Return the links, with each record also turned round if they are symmetric."""
        if not self.is_symmetric:
            return self
        twice = self[np.tile(np.arange(len(self.records)), 2)]
        ends = np.vstack([self.records.ends, self.records.ends[:, ::-1]])
        return replace(twice, records=replace(twice.records, ends=ends), is_symmetric=False)

    def of_relation(self, relation: int) -> Self:
        """Return a relation's records, both ways if they are symmetric."""
        return (
            self[self.records.relations == relation] if self.relations > 1 else self
        ).both_ways()

    def matrix(self, relation: int, values: Array | None = None) -> Sparse:
        """Return the relation's candidate sources by its candidate targets, with 1 for a link.

        With `values` for the records of `of_relation`, it holds their sums instead.
        """
        ends = self.of_relation(relation).records.ends
        places = [self.places(relation, side) for side in (SOURCE, TARGET)]
        rows, columns = (own[nodes] for own, nodes in zip(places, ends.T, strict=True))
        entries = np.ones(len(ends), np.float32) if values is None else values, (rows, columns)
        matrix = as_csr(sp.coo_array(entries, shape=[own.max(initial=-1) + 1 for own in places]))
        if values is None:
            matrix.data[:] = 1
        return matrix

    def corrupted(self, pairs: Pairs, side: int | Array, rng: np.random.Generator) -> Pairs:
        """Return the pairs with one end swapped for a random node of the same kind."""
        order = np.argsort(self.kinds, kind="stable")
        kinds = self.kinds[pairs.ends[np.arange(len(pairs)), side]]
        first, last = (np.searchsorted(self.kinds[order], kinds, end) for end in ("left", "right"))
        return pairs.with_ends(side, order[rng.integers(first, last)])
