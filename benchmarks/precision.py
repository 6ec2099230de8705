"""A frozen pass in float32, bfloat16 and int8: python -m benchmarks.precision TASK_FOLDER"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import torch

from benchmarks.common import print_table, read_task, timed
from seesaw.features.content import DEFAULT_TEXT_BACKBONE
from seesaw.features.pretrained.text import TextBackbone

TEXTS = 128


@torch.no_grad()
def encode(backbone: TextBackbone, texts: list[str], batch: int, *, halved: bool = False):
    parts = (backbone.prepare(texts[start : start + batch]) for start in range(0, TEXTS, batch))
    with torch.autocast("cpu", torch.bfloat16, enabled=halved):
        return torch.cat([backbone.choose(backbone._run(inputs)).float() for inputs in parts])


def distance(first: torch.Tensor, second: torch.Tensor) -> str:
    return f"{((first - second).norm(dim=1) / second.norm(dim=1)).mean():.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path)
    texts = read_task(parser.parse_args().task).nodes["text"][:TEXTS].to_list()
    torch.set_num_threads(1)
    plain, small = (TextBackbone(DEFAULT_TEXT_BACKBONE, "cpu") for _ in range(2))
    with warnings.catch_warnings(action="ignore"):  # PyTorch has deprecated it
        small.model = torch.ao.quantization.quantize_dynamic(small.model, {torch.nn.Linear})
    ways = {
        "float32": partial(encode, plain, texts),
        "bfloat16": partial(encode, plain, texts, halved=True),
        "int8": partial(encode, small, texts),
    }
    exact, rows = ways["float32"](32), []
    usual = timed(partial(ways["float32"], 32))[1]
    for name, way in ways.items():
        vectors, seconds = timed(partial(way, 32))
        moved = distance(vectors, exact), distance(way(16), vectors)
        rows.append([name, f"{usual / seconds:.1f}x", *moved])
    print_table(["", "speed", "from float32", "from the same in other batches"], rows)


if __name__ == "__main__":
    main()
