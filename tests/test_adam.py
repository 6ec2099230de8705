"""Our thin Adam against torch's class."""

import copy
import subprocess
import sys

import torch

from seesaw.nn.adam import Adam, ParameterGroup


def groups_of(layers):
    return [
        ParameterGroup(list(layers[0].parameters()), 0.1, 0.01),
        ParameterGroup(list(layers[1].parameters()), 0.003, 0),
    ]


def test_it_takes_the_very_steps_of_torchs_and_resumes_from_its_state():
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Linear(5, 4), torch.nn.Linear(4, 3))
    theirs, inputs = copy.deepcopy(ours), torch.randn(20, 5)
    optimiser, groups = Adam(groups_of(ours)), groups_of(theirs)
    peer = torch.optim.Adam(
        [{"params": g.parameters, "weight_decay": g.weight_decay} for g in groups], fused=True
    )
    for update in range(1, 9):
        for model in (ours, theirs):
            # The second layer has no gradient at times, and must then keep its own count.
            model[: 1 if update % 3 == 1 else 2](inputs).square().mean().backward()
        for settings, group in zip(peer.param_groups, groups, strict=True):
            settings["lr"] = group.lr * (1 / update)
        peer.step()
        peer.zero_grad()
        optimiser.step(1 / update)
        state, optimiser = optimiser.state(), Adam(groups_of(ours))
        optimiser.load(state)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)


def test_training_a_network_does_not_load_torchs_compiler():
    program = (
        "import sys, seesaw\n"
        "graph = seesaw.read([(i, (i + 1) % 30) for i in range(30)])\n"
        "seesaw.embed(graph, 'walk-gcn', dim=8, epochs=1)\n"
        "print('torch' in sys.modules, 'torch._dynamo' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["True", "False"], done.stderr
