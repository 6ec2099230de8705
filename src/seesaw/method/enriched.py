"""A model whose attributes are joined by the vectors of DeepWalk or of a pretrained model."""

import time
from dataclasses import dataclass, replace
from typing import Self

from seesaw.arrays import Array, side_by_side
from seesaw.errors import SeesawError
from seesaw.features.data import Data
from seesaw.features.encoders import Centred
from seesaw.method.base import Method, Outputs, Runner, Worker, centred
from seesaw.method.fitted import Inputs
from seesaw.method.linear import GRAPH_LINEAR
from seesaw.method.skipgram import DEEPWALK
from seesaw.method.supervised import SAGE, SEARCH_SPACE
from seesaw.method.traits import LABELS, Traits
from seesaw.method.tuned import TunedEncoder
from seesaw.runtime import Runtime
from seesaw.settings import Settings, refuse_unknown
from seesaw.store.bundles import Bundle
from seesaw.tasks.base import Supervision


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
class Enriched(Method):
    """Its settings are the model's, and the name of the encoder if `extra` is one."""

    extra: Method
    model: Method

    @property
    def steps(self) -> tuple[Method, ...]:
        return self.extra, self.model

    @property
    def traits(self) -> Traits:
        both = Traits.of_chain([self.extra.traits, self.model.traits])
        return replace(both, is_worth_smoothing=self.model.traits.is_worth_smoothing)

    @property
    def _is_encoding(self) -> bool:
        """Whether the extra vectors are only another encoding of what the nodes carry."""
        return self.extra.traits.reads_raw

    @property
    def family(self) -> str:
        return self.model.family if self._is_encoding else super().family

    @property
    def learner(self) -> str | None:
        return self.model.learner if self._is_encoding else None

    @property
    def setting_names(self) -> list[str]:
        return [*(self.extra.setting_names if self._is_encoding else ()), *self.model.setting_names]

    def with_settings(self, settings: Settings) -> Self:
        refuse_unknown(settings, self.setting_names)
        of_model = {k: v for k, v in settings.items() if k in self.model.setting_names}
        of_extra = {k: v for k, v in settings.items() if k not in of_model}
        extra, model = self.extra.with_settings(of_extra), self.model.with_settings(of_model)
        return replace(self, extra=extra, model=model)

    def scaled(self, nodes: int, supervision: Supervision) -> tuple[Method, dict[str, object]]:
        model, settings = self.model.scaled(nodes, supervision)
        return replace(self, extra=self.extra.scaled(nodes, supervision)[0], model=model), settings

    def chain(self, data: Data, decoder: Method | None, work: Worker) -> Outputs:
        extra = work("extra", self.extra, data)
        attributes = side_by_side([data.attributes, centred([extra])])
        outputs = self.model.chain(replace(data, attributes=attributes), decoder, work)
        return replace(outputs, steps={"extra": extra, **outputs.steps})


@dataclass(frozen=True)
class WithTuned(Method):
    """A method whose attributes are joined by the vectors of a tuned encoder."""

    model: Method
    encoder: TunedEncoder

    @classmethod
    def of(cls, model: Method) -> Self:
        if not model.traits.reads_matrix or model.traits.fine_tunes:
            raise SeesawError(
                "tuned=true adds a tuned encoder's vectors to the attributes, which this method "
                "does not read. Choose one such as graph-linear or sage."
            )
        return cls(model, TunedEncoder().with_settings({"label_epochs": "auto"}))

    @property
    def steps(self) -> tuple[Method, ...]:
        return self.encoder, *self.model.steps

    @property
    def traits(self) -> Traits:
        both = Traits.of_chain([self.encoder.traits, self.model.traits])
        return replace(both, is_worth_smoothing=self.model.traits.is_worth_smoothing)

    @property
    def learner(self) -> str | None:
        return self.model.learner

    @property
    def setting_names(self) -> list[str]:
        return [*self.model.setting_names, *self.encoder.setting_names]

    def with_settings(self, settings: Settings) -> Self:
        refuse_unknown(settings, self.setting_names)
        own = {k: v for k, v in settings.items() if k in self.encoder.setting_names}
        others = {k: v for k, v in settings.items() if k not in own}
        encoder, model = self.encoder.with_settings(own), self.model.with_settings(others)
        return replace(self, encoder=encoder, model=model)

    def scaled(self, nodes: int, supervision: Supervision) -> tuple[Method, dict[str, object]]:
        model, settings = self.model.scaled(nodes, supervision)
        return replace(self, model=model), settings

    def chain(self, data: Data, decoder: Method | None, work: Worker) -> Outputs:
        encoder = work("encoder", self.encoder, data)
        attributes = side_by_side([data.attributes, centred([encoder])])
        outputs = self.model.chain(replace(data, attributes=attributes), decoder, work)
        return replace(outputs, steps={"encoder": encoder, **outputs.steps})


_ONE_HOP_LINEAR = replace(GRAPH_LINEAR, hops=1)

METHODS = (
    Enriched(
        DEEPWALK,
        _ONE_HOP_LINEAR,
        name="deepwalk-linear",
        summary="graph-linear with DeepWalk's vectors among the attributes",
    ),
    Enriched(
        DEEPWALK,
        SAGE,
        name="deepwalk-sage",
        summary="sage with DeepWalk's vectors among the attributes, which guards against collapse",
        search_space=SEARCH_SPACE,
    ),
    Enriched(
        Pretrained(),
        _ONE_HOP_LINEAR,
        name="encoder-linear",
        summary="graph-linear with a pretrained model's vectors among the attributes",
    ),
    Enriched(
        Pretrained(),
        SAGE,
        name="encoder-sage",
        summary="sage with a pretrained model's vectors among the attributes",
        search_space=SEARCH_SPACE,
    ),
)
