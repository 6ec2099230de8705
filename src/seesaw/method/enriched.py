"""A model whose attributes are joined by the vectors of a step before it, such as DeepWalk."""

import time
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, cast

from seesaw.arrays import Array, side_by_side
from seesaw.errors import SeesawError
from seesaw.features.data import Data
from seesaw.features.encoders import Centred
from seesaw.method.base import Method, Outputs, Runner, StepFunction, centred
from seesaw.method.binned import Binned
from seesaw.method.fitted import Inputs
from seesaw.method.linear import GRAPH_LINEAR
from seesaw.method.skipgram import DEEPWALK
from seesaw.method.supervised import DEEP_GNN, SAGE, SEARCH_SPACE
from seesaw.method.traits import LABELS, Traits
from seesaw.method.tuned import TunedEncoder
from seesaw.runtime import Runtime
from seesaw.settings import Settings, refuse_unknown
from seesaw.store.bundles import Bundle
from seesaw.tasks.supervision import Supervision


@dataclass(frozen=True)
class Pretrained(Method):
    """A pretrained model's frozen vectors of the raw column."""

    recomputed = ("vectors",)

    encoder: str = ""  # by default the run's own

    @property
    def traits(self) -> Traits:
        return Traits(
            predicts=LABELS, reads_edges=False, reads_raw=True, is_inductive=True, time_share=0.5
        )

    @property
    def backbones(self) -> list[str]:
        return [self.encoder]

    def fit_step(
        self, data: Data, supervision: Supervision | None, seed: int, runner: Runner
    ) -> Bundle:
        # It is no step of the cache, as each text or image is cached by itself.
        started, vectors = time.perf_counter(), self._vectors(data, runner.runtime)
        info = {"parameters": 0, "seconds": time.perf_counter() - started}
        return Bundle({"vectors": vectors, **Centred.fit(vectors).arrays()}, info)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        return {"vectors": self._vectors(inputs.data, runtime)}

    def _vectors(self, data: Data, runtime: Runtime) -> Array:
        from seesaw.features.pretrained.encoded import Encoded

        raw = data.raw
        assert raw is not None
        name = self.encoder or raw.backbone
        blocks = raw.blocks if name == raw.backbone else 0
        return Encoded(raw.content, name, runtime, blocks).frozen()


@dataclass(frozen=True)
class _Preceded(Method):
    """A `model` whose attributes are joined by the vectors of a step that comes before it."""

    first_name: ClassVar[str]  # of that step's field, and of its weights

    model: Method

    @property
    def _first(self) -> Method:
        return cast(Method, getattr(self, self.first_name))

    @property
    def steps(self) -> tuple[Method, ...]:
        return self._first, *self.model.steps

    @property
    def traits(self) -> Traits:
        both = Traits.of_chain([self._first.traits, self.model.traits])
        return replace(both, is_worth_smoothing=self.model.traits.is_worth_smoothing)

    @property
    def _is_encoding(self) -> bool:
        """Whether the added vectors are only another encoding of what the nodes carry."""
        return self._first.traits.reads_raw

    @property
    def learner(self) -> str | None:
        return self.model.learner if self._is_encoding else None

    @property
    def _first_settings(self) -> list[str]:
        return self._first.setting_names if self._is_encoding else []

    @property
    def setting_names(self) -> list[str]:
        return [*self._first_settings, *self.model.setting_names]

    def with_settings(self, settings: Settings) -> Self:
        refuse_unknown(settings, self.setting_names)
        of_first = {k: v for k, v in settings.items() if k in self._first_settings}
        of_model = {k: v for k, v in settings.items() if k not in of_first}
        return self._of(self._first.with_settings(of_first), self.model.with_settings(of_model))

    def scaled(self, nodes: int, supervision: Supervision) -> tuple[Method, dict[str, object]]:
        model, settings = self.model.scaled(nodes, supervision)
        return self._of(self._first.scaled(nodes, supervision)[0], model), settings

    def _of(self, first: Method, model: Method) -> Self:
        parts: dict[str, Any] = {self.first_name: first, "model": model}
        return replace(self, **parts)

    def chain(self, data: Data, decoder: Method | None, work: StepFunction) -> Outputs:
        first = work(self.first_name, self._first, data)
        attributes = side_by_side([data.attributes, centred([first])])
        outputs = self.model.chain(replace(data, attributes=attributes), decoder, work)
        return replace(outputs, steps={self.first_name: first, **outputs.steps})


@dataclass(frozen=True)
class Enriched(_Preceded):
    """Its settings are the model's, and the name of the encoder if `extra` is one."""

    first_name = "extra"

    extra: Method

    @property
    def family(self) -> str:
        return self.model.family if self._is_encoding else super().family


@dataclass(frozen=True)
class WithTuned(_Preceded):
    """A method whose attributes are joined by the vectors of a tuned encoder."""

    first_name = "encoder"

    encoder: TunedEncoder

    @classmethod
    def of(cls, model: Method) -> Self:
        if not model.traits.reads_matrix or model.traits.fine_tunes:
            raise SeesawError(
                "tuned=true adds a tuned encoder's vectors to the attributes, which this method "
                "does not read. Choose one such as graph-linear or sage."
            )
        return cls(model, TunedEncoder().with_settings({"label_epochs": "auto"}))


_ONE_HOP_LINEAR = replace(GRAPH_LINEAR, hops=1)

METHODS = (
    Enriched(
        _ONE_HOP_LINEAR,
        extra=DEEPWALK,
        name="deepwalk-linear",
        summary="graph-linear with DeepWalk's vectors among the attributes",
    ),
    Enriched(
        SAGE,
        extra=DEEPWALK,
        name="deepwalk-sage",
        summary="sage with DeepWalk's vectors among the attributes, which guards against collapse",
        search_space=SEARCH_SPACE,
    ),
    Enriched(
        DEEP_GNN.with_settings({"layers": 3, "input_dropout": 0}),
        extra=Binned(),
        name="numeric-gnn",
        summary="deep-gnn with embeddings of the numeric columns and of each node's structure",
        citation="Gorishniy et al. 2022",
        search_space=DEEP_GNN.search_space,
    ),
    Enriched(
        _ONE_HOP_LINEAR,
        extra=Pretrained(),
        name="encoder-linear",
        summary="graph-linear with a pretrained model's vectors among the attributes",
    ),
    Enriched(
        SAGE,
        extra=Pretrained(),
        name="encoder-sage",
        summary="sage with a pretrained model's vectors among the attributes",
        search_space=SEARCH_SPACE,
    ),
)
