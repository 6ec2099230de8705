"""The protocol of a method: what it answers for, and what it gets for free."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import Any, ClassVar, Protocol, Self, TypeAlias, cast

import numpy as np

from seesaw import mapped
from seesaw.arrays import Array, undirected
from seesaw.errors import SeesawError
from seesaw.features.data import Data
from seesaw.features.links.known import Links
from seesaw.features.structure import carried_over
from seesaw.method.fitted import Archive, Fitted, Inputs
from seesaw.method.traits import Traits
from seesaw.notes import Note
from seesaw.runtime import Runtime
from seesaw.settings import SearchSpace, Settings, changed, names_of, refuse_unknown
from seesaw.store.bundles import Bundle
from seesaw.tasks.supervision import Predictor, Supervision

# Given a step's name, method and data, it trains the step or applies its weights.
RowScorer: TypeAlias = Callable[[Array], Array]
StepFunction: TypeAlias = Callable[[str, "Method", Data], Bundle]


@dataclass(frozen=True)
class Step:
    """One unit of work: plain data in and arrays out. Its key is a hash of all that goes in."""

    method: "Method"
    data: Data
    supervision: Supervision | None
    seed: int
    more: tuple[Any, ...] = ()  # further arguments of the method's `train`
    is_cached: bool = True
    is_local: bool = False  # it needs files or code that only this machine has


class Runner(Protocol):
    """Whoever runs steps for a method."""

    @property
    def runtime(self) -> Runtime: ...

    def run(self, step: Step) -> Bundle: ...

    def start_of(self, method: "Method") -> Array | None:
        """Return vectors that this method gave the nodes earlier, with NaN for a new node."""


@dataclass(frozen=True)
class Outputs:
    """What a chain of steps put out on one graph."""

    steps: dict[str, Bundle]
    vectors: Array | None
    predictor: Callable[[Supervision], Predictor]

    def then(self, name: str, method: "Method", data: Data, work: StepFunction) -> "Outputs":
        """Run one more step, which makes the predictions from now on."""
        step = work(name, method, data)
        predictor = partial(method.predictor, data, step)
        return Outputs({**self.steps, name: step}, self.vectors, predictor)

    def decoded(self, decoder: "Method | None", work: StepFunction) -> "Outputs":
        """Run the decoder, if there is one, on the vectors of all the steps so far."""
        if decoder is None:
            return self
        vectors = centred(list(self.steps.values()))
        return self.then("decoder", decoder, Data.of_rows(vectors), work)


def centred(steps: list[Bundle]) -> Array:
    """Return the steps' vectors side by side, each set centred and scaled as in training."""

    def scaled(*blocks: Array) -> Array:
        pairs = zip(blocks, (step.arrays for step in steps), strict=True)
        return np.hstack([(block - own["centre"]) / own["length"] for block, own in pairs])

    return mapped.by_rows(scaled, *(step.arrays["vectors"] for step in steps))


@dataclass(frozen=True)
class Method:
    """A way to turn a graph into vectors or predictions.

    A method is a frozen dataclass whose fields are its settings. A shallow embedding only has to
    define `train`. Any other method also says what it is in `traits`, and defines `apply`.
    """

    step_name: ClassVar[str] = "own"  # its folder in the cache
    version: ClassVar[int] = 1  # raise it whenever the same inputs would give another result
    uses_torch: ClassVar[bool] = False  # then torch is loaded first, to limit its threads
    uses_device: ClassVar[bool] = False
    learns_weights: ClassVar[bool] = (
        True  # otherwise its scores follow from the labels by a formula
    )
    continues: ClassVar[bool] = False  # to learn more labels, it goes on from its earlier weights
    recomputed: ClassVar[tuple[str, ...]] = ("scores",)  # outputs that are not kept as weights

    name: str = field(default="", compare=False, kw_only=True, repr=False)
    summary: str = field(default="", compare=False, kw_only=True, repr=False)
    citation: str = field(default="", compare=False, kw_only=True, repr=False)
    # The values that a search may give each setting.
    search_space: SearchSpace = field(default_factory=dict, compare=False, kw_only=True, repr=False)
    # The paper's own settings, where ours differ.
    paper: "Method | None" = field(default=None, compare=False, kw_only=True, repr=False)

    @property
    def traits(self) -> Traits:
        """What the method reads and what it can do."""
        return Traits()

    def train(
        self, data: Data, supervision: Any, seed: int, runtime: Runtime
    ) -> Bundle | Mapping[str, Array]:
        """Return named arrays: the `vectors` or the `scores` of the nodes, and any weights.

        Args:
            data: `adjacency`, a SciPy CSR array, and `attributes` if the traits ask for them.
            supervision: If the traits ask for labels: the nodes `train` and `val`, with their
                `train_labels` and `val_labels`.
            seed: Decides every random choice.
            runtime: `threads`, and `is_late`, which says that the time is up.
        """
        raise NotImplementedError(f"{type(self).__name__} must define train")

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> Mapping[str, Array]:
        """Return the `vectors` or the `scores` of any graph, from what `train` returned.

        Here old nodes keep their vectors, and a new one takes the mean of its neighbours'.

        Args:
            weights: Its `arrays` are those that `train` returned, less the scores.
            inputs: The graph's `data`, and each node's row in training as `origin`, which is -1
                for a new node. `origin` is None for the very graph of training.
            runtime: As in `train`.
        """
        return {"vectors": moved(weights.arrays["vectors"], inputs)}

    def learn(self, matrix: Array, supervision: Any, seed: int, runtime: Runtime) -> Bundle:
        """Train on a matrix with a row for each example, as the learner of a pipeline."""
        return cast(Bundle, self.train(Data.of_rows(matrix), supervision, seed, runtime))

    def row_scorer(self, weights: Bundle, supervision: Any, runtime: Runtime) -> RowScorer:
        """Load what `learn` returned, as a function from a matrix to the scores of its rows."""

        def score(matrix: Array) -> Array:
            return self.apply(weights, Inputs(Data.of_rows(matrix), supervision), runtime)["scores"]

        return score

    # The rest has a default that suits a method of one step.

    @property
    def steps(self) -> tuple["Method", ...]:
        return (self,)

    @property
    def family(self) -> str:
        traits = self.traits
        if traits.is_own:
            return "own"
        if not traits.reads_edges:
            return "graph-free"
        if self.steps[1:]:
            return "hybrid"
        if not traits.has_vectors:
            return "classic"
        return "gnn" if traits.reads_attributes else "shallow"

    @property
    def learner(self) -> str | None:
        """The kind of model, for the chart of encoders against models. None leaves it out."""
        return None

    @property
    def embedder(self) -> "Method":
        """The method without any last step that leaves the vectors as they are."""
        return self

    def with_embedder(self, embedder: "Method") -> "Method":
        """Return the method with another in the place of its `embedder`."""
        return embedder

    @property
    def parts(self) -> tuple["Method", ...]:
        """What it adds to a concatenation of vectors."""
        if self.steps[1:] or not self.traits.has_vectors:
            raise SeesawError(
                "Only embeddings and networks can be joined, as in deepwalk+grace. List the "
                "others with commas: compare blends their predictions."
            )
        return (self,)

    @property
    def backbones(self) -> list[str]:
        """The pretrained models that it applies to the raw column, with "" for the run's own."""
        return [name for step in self.steps if step is not self for name in step.backbones]

    @property
    def trained_blocks(self) -> int:
        """How many top blocks of the run's own pretrained model it trains."""
        return 0

    @property
    def setting_names(self) -> list[str]:
        return names_of(self)

    def with_settings(self, settings: Settings) -> "Method":
        """Return the method with these settings changed, each one checked."""
        refuse_unknown(settings, self.setting_names)
        return changed(self, settings)

    def without_labels(self) -> "Method | None":
        """Return what gives vectors in this method's place if there are no labels."""
        return None

    def scaled(self, nodes: int, supervision: Supervision) -> tuple["Method", dict[str, object]]:
        """Return the method as it should run on a large graph, and the settings that changed."""
        return self, {}

    def for_warm_start(self) -> "Method":
        """Return the method as it trains when its vectors will be fitted to earlier ones."""
        return self

    def promoted(self, supervision: Supervision) -> dict[str, object]:
        """Return the settings under which it learns from more labels, if it takes a sample."""
        return {}

    def streams(self, data: Data) -> bool:
        """Return whether all its large arrays are NumPy's, so that mapped files can hold them."""
        return bool(self.steps[1:]) and all(step.streams(data) for step in self.steps)

    def unfit_for(self, links: Links) -> str | None:
        """Return why the method can't predict these links, if it can't."""
        return None

    def lack_in(self, data: Data) -> str | None:
        """Return what the data lacks for the method, beyond what its traits ask for."""
        return None

    def least_parameters(self, data: Data) -> int:
        """Count the large matrices alone. The exact count comes with the trained model."""
        return sum(step.least_parameters(data) for step in self.steps if step is not self)

    def estimate_memory(self, data: Data, outputs: int) -> int:
        """Estimate how many numbers training holds at once, with so many scores for each node."""
        others = (step.estimate_memory(data, outputs) for step in self.steps if step is not self)
        return max(others, default=6 * data.nodes * outputs)

    def estimate_device_memory(self, data: Data, outputs: int) -> int:
        """Estimate how many numbers training holds at once on a GPU, if it runs on one."""
        others = (
            step.estimate_device_memory(data, outputs) for step in self.steps if step is not self
        )
        return max(others, default=0)

    def load_libraries(self) -> None:
        """Import what training needs, so that no clock takes that for the method's own time."""
        if self.uses_torch:
            import_module("torch")
        for step in self.steps:
            if step is not self:
                step.load_libraries()

    def prepare(self, data: Data, runtime: Runtime) -> list[Note]:
        """Do any encoding that is best done before other methods run, and return notes on it."""
        return []

    def with_code(self, own: Mapping[str, Any]) -> "Method":
        """Return a loaded method with the user's code, which is never saved, put back."""
        return self

    def fit(
        self,
        data: Data,
        supervision: Supervision | None,
        seed: int,
        runner: Runner,
        decoder: "Method | None" = None,
        earlier: "Trained | None" = None,
        reused: "Trained | None" = None,
    ) -> "Trained":
        """Train every step. Without a `decoder`, a method that only makes vectors ends at them.

        With `earlier`, each step keeps what validation chose for it then. With `reused`, which was
        trained on the same graph, the steps that need no labels keep their weights.
        """
        weights = {}

        def work(name: str, method: Method, given: Data) -> Bundle:
            if reused and not method.traits.needs_labels:
                own = reused.weights[name]
                found = method.apply(own, Inputs(given, supervision), runner.runtime)
                weights[name] = Bundle(own.arrays, own.info | {"cut_short": False})
                return Bundle({**own.arrays, **found}, own.info)
            labels = supervision
            if earlier and supervision:
                before = earlier.weights[name]
                start = before.arrays or None if method.continues else None
                labels = replace(supervision, choices=before.info.get("choices"), start=start)
            step = method.fit_step(given, labels, seed, runner)
            kept = {key: a for key, a in step.arrays.items() if key not in method.recomputed}
            weights[name] = Bundle(
                kept, step.info | {"is_reusable": not method.traits.needs_labels}
            )
            return step

        return Trained(self, decoder, weights, self.chain(data, decoder, work))

    def fit_step(
        self, data: Data, supervision: Supervision | None, seed: int, runner: Runner
    ) -> Bundle:
        """Have `train` run. It gets only what it reads, so that other trials can reuse it."""
        labels = supervision if self.traits.needs_labels else None
        is_own = self.traits.is_own  # a user's code is in no key, and on no other machine
        step = Step(self, self.narrowed(data), labels, seed, is_cached=not is_own, is_local=is_own)
        return runner.run(step)

    def narrowed(self, data: Data) -> Data:
        traits = self.traits
        view = (
            replace(data.view, labels=None, label_times=None, past=None)
            if data.view and traits.reads_view
            else None
        )
        return Data(data.adjacency, data.attributes if traits.reads_matrix else None, view=view)

    def chain(self, data: Data, decoder: "Method | None", work: StepFunction) -> Outputs:
        """Walk through the steps. Training and serving differ only in `work`."""
        step = work("part0", self, data)
        predictor = partial(self.predictor, data, step)
        outputs = Outputs({"part0": step}, step.arrays.get("vectors"), predictor)
        return outputs if self.traits.needs_labels else outputs.decoded(decoder, work)

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        """Return the function that scores examples, from this step's weights and outputs."""
        return step.arrays["scores"].__getitem__


def moved(rows: Array, inputs: Inputs) -> Array:
    """Return rows that belong to the nodes of training, for the nodes of these inputs."""
    if inputs.origin is None:
        return rows
    return carried_over(rows, inputs.origin, undirected(inputs.data.adjacency))


@dataclass(frozen=True)
class Trained(Fitted):
    """One seed of one method."""

    method: Method
    decoder: Method | None
    weights: dict[str, Bundle]  # by the name of the step
    outputs: Outputs | None = None  # on the graph of training, until they are dropped for memory

    def total(self, measure: str) -> float:
        """Add up the steps' `seconds` or `parameters`. A cached step counts what it first took."""
        return float(sum(step.info.get(measure, 0) for step in self.weights.values()))

    @property
    def relearning_seconds(self) -> float:
        """The time of the steps that need labels, which are all that other labels would change."""
        steps = (step.info for step in self.weights.values())
        own = (info for info in steps if not info.get("is_reusable"))
        return float(sum(info.get("seconds", 0) * info.get("share_to_go_on", 1) for info in own))

    def without_weights(self) -> Self:
        """Return it with only what validation chose, so that no training can go on from it."""
        return replace(self, weights={n: Bundle({}, s.info) for n, s in self.weights.items()})

    def sharing(self, reused: "Trained | None") -> Self:
        """Return it with the very arrays of the steps that it kept, in place of copies of them."""
        kept = {
            name: Bundle(reused.weights[name].arrays, step.info)
            for name, step in self.weights.items()
            if reused and step.info.get("is_reusable")
        }
        return replace(self, weights=self.weights | kept)

    def without_outputs(self) -> Self:
        return replace(self, outputs=None)

    def apply(self, inputs: Inputs, runtime: Runtime, *, decodes: bool = True) -> Outputs:
        def work(name: str, method: Method, data: Data) -> Bundle:
            weights = self.weights[name]
            found = method.apply(weights, replace(inputs, data=data), runtime)
            return Bundle({**weights.arrays, **found}, weights.info)

        return self.method.chain(inputs.data, self.decoder if decodes else None, work)

    def predict(self, inputs: Inputs, runtime: Runtime) -> Predictor:
        assert inputs.supervision is not None
        return self.apply(inputs, runtime).predictor(inputs.supervision)

    def embed(self, inputs: Inputs, runtime: Runtime) -> Array:
        embedder = replace(self, method=self.method.embedder)
        vectors = embedder.apply(inputs, runtime, decodes=False).vectors
        assert vectors is not None
        return vectors

    def save(self, archive: Archive) -> dict[str, Any]:
        return {
            "recipe": archive.save_method(self.method),
            "decoder": archive.save_method(self.decoder),
            "steps": archive.save_steps(self.weights),
        }

    @classmethod
    def load(cls, stored: dict[str, Any], archive: Archive) -> Self:
        method, decoder = archive.load_method(stored["recipe"]), stored["decoder"]
        return cls(method, archive.load_decoder(decoder), archive.load_steps(stored["steps"]))
