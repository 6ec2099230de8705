"""An epoch of the joint stage against the plain way: python -m benchmarks.finetuning TASK_FOLDER

The plain way samples each batch's neighbours and sends them all through the whole backbone. Both
start from the same frozen network, train the same blocks, and run on one thread.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import print_table, read_task, timed
from seesaw.engine.setup import Needs, Setup
from seesaw.engine.trainer import Trainer
from seesaw.features.content import Encoders
from seesaw.features.pretrained.encoded import Encoded
from seesaw.method.catalogue import resolve
from seesaw.nn.loop import optimise
from seesaw.nn.training import seeded
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

RUNTIME = Runtime(1)


def through_the_whole_backbone(encoded: Encoded, nodes: np.ndarray) -> torch.Tensor:
    backbone, items = encoded.backbone, encoded._content.items
    return backbone.choose(backbone.run(backbone.prepare([items[node] for node in nodes])))


def one_epoch(graph, name: str, *, plain: bool) -> tuple[float, list[str], list[str]]:
    """Its seconds, and the validation and test scores before and after it."""
    method = resolve(f"{name}:mode={'exact' if plain else 'fast'}", "paper")
    task = make_task(graph, Question("label"), 0)
    setup = Setup.for_task(task, Needs([method], Encoders(), RUNTIME))
    start, data = method.start(setup.data, task.supervision, 0, Trainer(RUNTIME))
    stage_schedule = method.stage_schedule(data, task.supervision, RUNTIME)

    @torch.no_grad()
    def scores():
        whole = replace(loss.batching.batch(), attributes=loss.table)
        found = loss.classifier.head.scores(loss.eval().network(whole))
        return [f"{100 * task.score(found, part):.1f}" for part in ("val", "test")]

    with seeded(0, "cpu"), RUNTIME.limit_threads():
        loss, _ = method.joint_loss(data, task.supervision, start, stage_schedule, 0, RUNTIME)
        before, cached = scores(), Encoded.live
        if plain:
            Encoded.live, loss._in_chunks = through_the_whole_backbone, loss._inputs
        schedule = replace(method.schedule, epochs=1, warmup=0.1, patience=0)
        _, seconds = timed(lambda: optimise(loss, schedule, None, RUNTIME))
        Encoded.live = cached
        loss.finish(validated=False)
        return seconds, before, scores()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path)
    parser.add_argument("--method", default="granet")
    parser.add_argument("--nodes", type=int, help="keep so many, drawn at random")
    options = parser.parse_args()
    graph = read_task(options.task)
    if options.nodes:
        kept = np.random.default_rng(0).permutation(graph.num_nodes)[: options.nodes]
        graph = graph.subgraph(np.sort(kept))
    print(graph.describe(), flush=True)
    ours, frozen, after = one_epoch(graph, options.method, plain=False)
    theirs, _, plain = one_epoch(graph, options.method, plain=True)
    rows = [
        ["the frozen start", "", "", *frozen],
        ["plain neighbour sampling", f"{theirs:.0f}", "1x", *plain],
        [f"`{options.method}:preset=paper`", f"{ours:.0f}", f"{theirs / ours:.1f}x", *after],
    ]
    print_table(["", "an epoch, s", "speed", "validation", "test"], rows)


if __name__ == "__main__":
    main()
