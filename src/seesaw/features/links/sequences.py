"""One relation as each source's sequence of targets, and what follows what in those."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr
from seesaw.data.dataset import ALWAYS
from seesaw.data.events import sorted_by
from seesaw.features.links.factors import scaled, sizes
from seesaw.features.links.interactions import co_occurrences
from seesaw.features.links.known import SOURCE, TARGET, Links
from seesaw.features.links.pair_history import PairHistory

_MOST_SUCCESSORS = 300
_PERIODS = 10  # in a log


class Sequences(NamedTuple):
    """The records by source and then by time, with nodes as places among the candidates."""

    sources: Array
    targets: Array
    times: Array
    shape: tuple[int, int]

    @classmethod
    def of(cls, links: Links, relation: int) -> Self:
        records = links.of_relation(relation).records
        assert records.times is not None
        sources, targets = (links.places(relation, s)[records.ends[:, s]] for s in (SOURCE, TARGET))
        times = records.times
        times = np.maximum(times, times[times > ALWAYS].min(initial=np.inf).clip(max=1e30))
        order = sorted_by(np.arange(len(times)), times, sources)
        shape = len(links.candidates(relation, SOURCE)), len(links.candidates(relation, TARGET))
        return cls(sources[order], targets[order], times[order], shape)

    def baskets(self) -> tuple[Sparse, Array]:
        """Return a row for each time of each source, with what it then chose, and its source."""
        is_new = (np.diff(self.sources, prepend=-1) > 0) | (np.diff(self.times, prepend=0) > 0)
        entries = np.ones(len(is_new)), (np.cumsum(is_new) - 1, self.targets)
        baskets = as_csr(sp.coo_array(entries, shape=(is_new.sum(), self.shape[1])))
        baskets.data[:] = 1
        return scaled(baskets, sizes(baskets, 0) ** -0.5), self.sources[is_new]

    def votes(self, count: int, decay: float) -> Sparse:
        """Return each source's latest baskets added up, each times `decay` to its age."""
        baskets, owners = self.baskets()
        ages = np.searchsorted(owners, owners, "right") - 1 - np.arange(len(owners))
        rows = np.flatnonzero(ages < count)
        entries = decay ** ages[rows], (owners[rows], rows)
        return as_csr(as_csr(sp.coo_array(entries, (self.shape[0], len(owners)))) @ baskets)

    def transitions(self, reach: int, forward: float, backward: float) -> Sparse:
        """Return how often each target comes near each other, with less for the popular ones.

        Two that lie d baskets apart count 1/d, times `forward` or `backward`. Two in one basket
        count as neighbours.
        """
        baskets, owners = self.baskets()
        if not baskets.nnz:
            return as_csr((self.shape[1],) * 2)
        gaps = [gap for gap in range(1, reach + 1) if gap < len(owners)]
        nearness = [(owners[gap:] == owners[:-gap]) / gap for gap in gaps]
        bands = [np.full(len(owners), (forward + backward) / 2)]
        bands += [each * own for each in (forward, backward) for own in nearness]
        near = as_csr(sp.diags_array(bands, offsets=[0, *gaps, *(-gap for gap in gaps)]))
        degrees = np.maximum(sizes(baskets, 1), 1)
        voters, voted = scaled(as_csr(baskets.T), degrees**-0.5), near @ baskets
        return co_occurrences(voters, scaled(voted, columns=degrees**-0.2), _MOST_SUCCESSORS)

    def period(self, *, of_each: bool) -> float:
        """Return the unit of ages: a tenth of the log, or of a usual source's own stretch of it."""
        spans = self._ends(of_each=of_each) - self.times
        return float(2 * spans.mean() / _PERIODS or 1) if len(spans) else 1.0

    def history(self, period: float, *, of_each: bool) -> PairHistory:
        """Return the pairs' past as of the log's end, or as of each source's own last link."""
        ages = (self._ends(of_each=of_each) - self.times) / period
        return PairHistory(self.sources, self.targets, ages, self.shape)

    def _ends(self, *, of_each: bool) -> Array:
        if of_each:
            return np.asarray(self.times[np.searchsorted(self.sources, self.sources, "right") - 1])
        return np.full(len(self.times), self.times.max(initial=0))
