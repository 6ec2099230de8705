"""The Adam optimiser, built on torch's `adam` function.

`torch.optim.Adam` is avoided because it imports torch's compiler, which takes 1.6 s and 150 MB.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class ParameterGroup(NamedTuple):
    parameters: list[nn.Parameter]
    lr: float
    weight_decay: float


class Adam:
    def __init__(self, groups: list[ParameterGroup]) -> None:
        self._groups = groups
        self._parameters = [parameter for group in groups for parameter in group.parameters]
        self._moments: dict[Tensor, dict[str, Tensor]] = {}

    @torch.no_grad()
    def step(self, rate_factor: float) -> None:
        """Update the parameters from their gradients, and then clear the gradients."""
        for group in self._groups:
            gradients = {p: p.grad for p in group.parameters if p.grad is not None}
            if not gradients:
                continue
            cutoffs = [self._moments_of(parameter) for parameter in gradients]
            adam(
                params=list(gradients),
                grads=list(gradients.values()),
                exp_avgs=[each["exp_avg"] for each in cutoffs],
                exp_avg_sqs=[each["exp_avg_sq"] for each in cutoffs],
                max_exp_avg_sqs=[],
                state_steps=[each["step"] for each in cutoffs],
                fused=group.parameters[0].is_cpu or None,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=group.lr * rate_factor,
                weight_decay=group.weight_decay,
                eps=1e-8,
                maximize=False,
            )
            for parameter in gradients:
                parameter.grad = None

    def state(self) -> dict[str, Tensor]:
        return {
            f"{index}.{name}": value
            for index, parameter in enumerate(self._parameters)
            for name, value in self._moments.get(parameter, {}).items()
        }

    def load(self, state: dict[str, Tensor]) -> None:
        for key, value in state.items():
            index, name = key.split(".")
            self._moments_of(self._parameters[int(index)])[name].copy_(value)

    def _moments_of(self, parameter: Tensor) -> dict[str, Tensor]:
        if parameter not in self._moments:
            self._moments[parameter] = {
                "step": torch.zeros((), dtype=torch.float32, device="cpu"),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
        return self._moments[parameter]
