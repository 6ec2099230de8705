"""A self-attentive model of each source's sequence, lean enough for a CPU."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from seesaw.arrays import Array, unique
from seesaw.errors import SeesawError
from seesaw.features.data import Data
from seesaw.features.links.factors import Factors
from seesaw.features.links.known import TARGET, Links
from seesaw.features.links.sequences import Sequences
from seesaw.method.fitted import Inputs
from seesaw.method.links.base import (
    Recommender,
    links_of,
    needs_one_relation,
    needs_times,
    rows_for,
    vectors_of,
)
from seesaw.method.traits import Traits
from seesaw.nn.settings import Schedule
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.links.supervision import LinkSupervision

if TYPE_CHECKING:
    from seesaw.nn.sequences import SequenceModel

GOING_ON = 0.2  # of the updates, to learn a few more links
_LEAST_UPDATES = 200


@dataclass(frozen=True)
class SasRec(Recommender):
    """A source has no weights of its own. Its vector is the state at the end of its sequence."""

    step_name = "sasrec"
    uses_torch = uses_device = continues = True
    recomputed = ("vectors", "sources", "targets")

    dim: int = within(64, 8)  # over fewer numbers, a layer norm amplifies rounding
    layers: int = within(1, 0)
    length: int = within(50, 1)  # of the latest stretch of a sequence that it reads
    dropout: float = within(0.5, 0, 0.95)
    epochs: int = within(20, 0)
    max_updates: int = within(2000, 0)  # 0 means no cap
    lr: float = within(0.006, 0, above=True)

    @property
    def setting_names(self) -> list[str]:
        return [name for name in super().setting_names if name != "confidence"]

    @property
    def traits(self) -> Traits:
        return replace(
            super().traits,
            has_vectors=True,
            is_inductive=False,
            reads_times=True,
            ignores_weights=True,
            time_share=0.3,
        )

    @property
    def family(self) -> str:
        return "shallow"

    def unfit_for(self, links: Links) -> str | None:
        return needs_times(links) or needs_one_relation(links)

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return 8 * data.nodes * self.dim

    def estimate_device_memory(self, data: Data, outputs: int) -> int:
        return self.estimate_memory(data, outputs)

    def _model(self, targets: int) -> "SequenceModel":
        from seesaw.nn.sequences import SequenceModel

        return SequenceModel(targets, self.dim + self.dim % 2, self.layers, self.length)

    def _restored(self, arrays: dict[str, Array], rows: Array) -> "SequenceModel":
        """Return the model of these nodes of training as its targets. A new one has zeros."""
        from seesaw.nn.training import restored

        weights = Bundle(arrays).group("model")
        table = rows_for(rows, arrays["rows"], weights["table"])
        return restored(lambda: self._model(len(rows)), weights | {"table": table})

    def learned(self, supervision: LinkSupervision, seed: int, runtime: Runtime) -> Bundle:
        from seesaw.nn.loop import optimise
        from seesaw.nn.sequences import NextTargetLoss
        from seesaw.nn.training import seeded

        links, start = supervision.links, supervision.start
        sequences, rows = _sequences(links), links.candidates(int(links.asked[0]), TARGET)
        if len(unique(sequences.sources)) == len(sequences.sources):
            raise SeesawError("no source has two links")
        with seeded(seed, runtime.torch_device):
            model = self._restored(start, rows) if start else self._model(len(rows))
            given = sequences.sources, sequences.targets, self.dropout, np.random.default_rng(seed)
            loss = NextTargetLoss(model, *given).to(runtime.torch_device)
            updates = max(self.epochs * loss.updates_per_epoch, _LEAST_UPDATES * (self.epochs > 0))
            updates = min(updates, self.max_updates or updates)
            updates, lr = (int(GOING_ON * updates), self.lr / 2) if start else (updates, self.lr)
            schedule = Schedule(epochs=updates, max_updates=updates, lr=lr, warmup=0.05)
            info = optimise(loss, replace(schedule, weight_decay=0), None, runtime)
        weights = {name: own.detach().cpu().numpy() for name, own in model.state_dict().items()}
        arrays = grouped("model", weights) | {"rows": rows} | _outputs(model, links)
        return Bundle(arrays, info | {"share_to_go_on": GOING_ON})

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        links = links_of(inputs.supervision)
        rows = links.candidates(int(links.asked[0]), TARGET)
        model = self._restored(
            weights.arrays, rows if inputs.origin is None else inputs.origin[rows]
        )
        with runtime.limit_threads():
            return _outputs(model, links)

    def factors(self, links: Links, relation: int, arrays: dict[str, Array]) -> Factors:
        return Factors(arrays["sources"], arrays["targets"])


def _sequences(links: Links) -> Sequences:
    return Sequences.of(links, int(links.asked[0]))


def _outputs(model: "SequenceModel", links: Links) -> dict[str, Array]:
    sequences, targets = _sequences(links), model.table.detach().cpu().numpy()
    is_known = np.asarray(targets.any(axis=1))[sequences.targets]
    sources = model.states(
        sequences.sources[is_known], sequences.targets[is_known], sequences.shape[0]
    )
    return vectors_of(links, sources, targets)


SASREC = SasRec(
    name="sasrec",
    summary="Self-attention over a user's latest items, trained to name the next one",
    citation="Kang and McAuley 2018",
)
METHODS = (SASREC,)
