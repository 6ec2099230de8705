"""Matrix factorisation of implicit feedback, by alternating least squares."""

from dataclasses import dataclass, replace

import numpy as np

from seesaw.arrays import Array, Sparse, as_csr
from seesaw.features.data import Data
from seesaw.features.links.factors import Factors
from seesaw.features.links.interactions import interactions
from seesaw.features.links.known import TARGET, Links
from seesaw.kernels.least_squares import solve_rows
from seesaw.kernels.products import even_cuts
from seesaw.method.fitted import Inputs
from seesaw.method.links.base import (
    AUTO,
    Recommender,
    climbed,
    links_of,
    needs_one_relation,
    rows_for,
    vectors_of,
)
from seesaw.method.traits import Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.supervision import Supervision

_STEPS, _STEPS_FROM_ZERO = 3, 12
_PADDING = 16
_USUAL_ALPHA, _PENALTY_PER_ALPHA = 10.0, 6.0


@dataclass(frozen=True)
class Als(Recommender):
    """Only the targets' vectors are kept. A source's is solved from its links when it is asked."""

    step_name = "als"
    recomputed = ("vectors", "sources", "targets")

    dim: int = within(128, 1)
    epochs: int = within(12, 1)
    penalty: float = within(AUTO, 0, auto=AUTO)
    alpha: float = within(AUTO, 0, auto=AUTO)  # how much more a link weighs than a pair with none

    @property
    def traits(self) -> Traits:
        return replace(super().traits, has_vectors=True, is_inductive=False)

    @property
    def family(self) -> str:
        return "shallow"

    def unfit_for(self, links: Links) -> str | None:
        return needs_one_relation(links)

    def scaled(self, nodes: int, supervision: Supervision) -> tuple["Als", dict[str, object]]:
        return replace(self, dim=64), {"dim": 64}

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return 8 * data.nodes * self.dim

    def learned(self, supervision: LinkSupervision, seed: int, runtime: Runtime) -> Bundle:
        links, found = supervision.links, dict[tuple[float, ...], Bundle]()

        def fitted(settings: dict[str, float]) -> Bundle:
            if (key := (settings["penalty"], settings["alpha"])) not in found:
                found[key] = replace(self, penalty=key[0], alpha=key[1])._fitted(
                    links, seed, runtime
                )
            return found[key]

        def score(settings: dict[str, float]) -> float:
            return supervision.judge(self.scorer(links, fitted(settings).arrays), runtime)

        # The best penalty grows with alpha, so those two move together.
        alpha = self.alpha or _USUAL_ALPHA
        start = {"alpha": alpha, "penalty": self.penalty or _PENALTY_PER_ALPHA * alpha}
        moves = [{"alpha": 2.5, "penalty": 1 if self.penalty else 2.5}] * (not self.alpha)
        moves = [{"penalty": 1.7}] * (not self.penalty) + moves
        chosen = supervision.choices or climbed(start, moves, score, runtime)
        settings = np.array([chosen["penalty"], chosen["alpha"]])
        return Bundle(fitted(chosen).arrays | {"settings": settings}, {"choices": chosen})

    def _fitted(self, links: Links, seed: int, runtime: Runtime) -> Bundle:
        advance = runtime.pace()
        matrix = self._matrix(links)
        rng, turned = np.random.default_rng(seed), as_csr(matrix.T)
        sources = np.zeros((matrix.shape[0], self.dim), np.float32)
        # At this size the first step is neither all penalty nor all data.
        targets = rng.standard_normal((matrix.shape[1], self.dim), np.float32)
        targets *= np.float32((self.penalty / len(targets)) ** 0.5)
        for epoch in range(1, self.epochs + 1):
            sources = self._solved(matrix, targets, sources)
            targets = self._solved(turned, sources, targets)
            advance(epoch / self.epochs)
        arrays = {"weights": targets, "rows": links.candidates(int(links.asked[0]), TARGET)}
        return Bundle(arrays | self._outputs(links, matrix, targets))

    def _matrix(self, links: Links) -> Sparse:
        return as_csr(self.alpha * interactions(links, int(links.asked[0]), self.confidence))

    def _solved(self, matrix: Sparse, fixed: Array, start: Array | None = None) -> Array:
        """Return the vectors of the matrix's rows that fit best with those of its columns."""
        gram = (fixed.T @ fixed).astype(np.float64) + self.penalty * np.eye(self.dim)
        # In this basis the pairs without a link add only the identity, and cost nothing.
        root, padding = np.linalg.cholesky(gram), ((0, 0), (0, -self.dim % _PADDING))
        into, back = (np.pad(m, padding).astype(np.float32) for m in (root, np.linalg.inv(root).T))
        out = (
            np.zeros((matrix.shape[0], into.shape[1]), np.float32)
            if start is None
            else start @ into
        )
        steps = _STEPS_FROM_ZERO if start is None else _STEPS
        solve_rows(
            matrix.indptr,
            matrix.indices,
            matrix.data,
            fixed @ back,
            out,
            even_cuts(matrix.indptr),
            steps,
        )
        return np.asarray(out @ back.T)

    def _outputs(self, links: Links, matrix: Sparse, targets: Array) -> dict[str, Array]:
        return vectors_of(links, self._solved(matrix, targets), targets)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        penalty, alpha = weights.arrays["settings"].tolist()
        return replace(self, penalty=penalty, alpha=alpha)._applied(weights.arrays, inputs, runtime)

    def _applied(
        self, arrays: dict[str, Array], inputs: Inputs, runtime: Runtime
    ) -> dict[str, Array]:
        links = links_of(inputs.supervision)
        matrix, rows = self._matrix(links), links.candidates(int(links.asked[0]), TARGET)
        rows = rows if inputs.origin is None else inputs.origin[rows]
        targets = rows_for(rows, arrays["rows"], arrays["weights"])
        with runtime.limit_threads():
            if len(new := np.flatnonzero(~targets.any(axis=1) & (matrix.sum(axis=0) > 0))):
                targets[new] = self._solved(
                    as_csr(matrix.T.tocsr()[new]), self._solved(matrix, targets)
                )
            return self._outputs(links, matrix, targets)

    def factors(self, links: Links, relation: int, arrays: dict[str, Array]) -> Factors:
        return Factors(arrays["sources"], arrays["targets"])


ALS = Als(
    name="als",
    summary="Matrix factorisation with confidence, by alternating least squares",
    citation="Hu et al. 2008",
    search_space={"dim": (32, 128, 256), "confidence": (0.0, 0.5, 1.0)},
)
METHODS = (ALS,)
