"""GraNet's joint stage as a stage of an encoder, so that other methods can read its vectors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.method.base import Step
from seesaw.method.finetuning import GRANET, THROUGH_GRAPH
from seesaw.method.stages import LabelStage, whole_or_nothing
from seesaw.method.traits import Traits
from seesaw.method.tuned import TunedEncoder, can_cross_fit
from seesaw.nn.settings import AUTO, Appetite
from seesaw.runtime import Runtime
from seesaw.settings import Settings, changed, refuse_unknown, within
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.nodes import NodeSupervision
from seesaw.tasks.supervision import Supervision

if TYPE_CHECKING:
    from seesaw.features.pretrained.encoded import Encoded

_TWICE = replace(THROUGH_GRAPH, share=2 * THROUGH_GRAPH.share)


@dataclass(frozen=True)
class JointStage(LabelStage):
    """Each half of the labels tunes a copy of the encoder through `granet`'s graph layers."""

    step_name = "joint-tuning"
    title = "joint"

    def tuned_on(
        self, data: Data, half: NodeSupervision, seed: int, runtime: Runtime, start: Bundle
    ) -> tuple["Encoded", dict[str, Array]]:
        from seesaw.nn.loop import optimise
        from seesaw.nn.training import seeded

        maps = {name: start.arrays[name] for name in ("centre", "length")}
        inputs = (start.arrays["vectors"] - maps["centre"]) / maps["length"]
        data = replace(data, attributes=inputs)
        network = GRANET.on_vectors.train(data, half, seed, whole_or_nothing(runtime))
        begun = network.arrays | grouped("input", maps) | grouped("tuned", start.group("tuned"))
        with seeded(seed, runtime.torch_device):
            loss, encoded = GRANET.joint_loss(data, half, Bundle(begun), self.course, seed, runtime)
            optimise(loss, GRANET.joint_schedule(loss), None, whole_or_nothing(runtime))
        return encoded, start.group("tuned") | encoded.backbone.weights_of(loss.backbone)


@dataclass(frozen=True)
class JointEncoder(TunedEncoder):
    """A tuned encoder that may end with the joint stage."""

    joint_epochs: float = within(0.0, 0, auto=AUTO)

    @property
    def traits(self) -> Traits:
        traits = super().traits
        return replace(traits, reads_edges=traits.reads_edges or bool(self.joint_epochs))

    @property
    def setting_names(self) -> list[str]:
        return [*super().setting_names, "joint_epochs"]

    def with_settings(self, settings: Settings) -> Self:
        refuse_unknown(settings, self.setting_names)
        return replace(changed(self, settings), stages=changed(self.stages, settings))

    @property
    def stage_switches(self) -> dict[str, Settings]:
        joint: dict[str, Settings] = {JointStage.title: {"joint_epochs": 0}}
        return super().stage_switches | (joint if self.joint_epochs else {})

    @property
    def appetites(self) -> list[Appetite]:
        return super().appetites + [_TWICE] * bool(self.joint_epochs)

    def _planned(
        self, data: Data, supervision: Supervision | None, seed: int, encoded: "Encoded"
    ) -> Iterator[tuple[Step, bool]]:
        yield from super()._planned(data, supervision, seed, encoded)
        if self.joint_epochs and supervision and can_cross_fit(data, supervision):
            items = encoded.items, self.joint_epochs
            stage, is_probed = self._stage(JointStage, encoded, *items, THROUGH_GRAPH)
            told = replace(supervision, choices=None)
            yield Step(stage, data, told, seed, is_local=True), is_probed
