"""How fast texts are encoded: python -m benchmarks.encoding TASKS

Encoding is timed beside sentence-transformers, which must be installed, at the same limit on
tokens. Each side has loaded its model and encoded a few other texts. It needs a quiet machine.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl
import torch

from benchmarks.common import empty_cache, print_table, store
from seesaw.features.content import Content
from seesaw.features.pretrained.encoded import Encoded
from seesaw.features.pretrained.loading import ALIASES
from seesaw.limits import usable_cores
from seesaw.runtime import Runtime

TEXTS = {"facebook_pages": 6000, "wikispeedia": 400}
TOKENS, REPEATS = 128, 2


def _seconds(work) -> tuple[np.ndarray, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def _ours(texts: list[str], name: str) -> tuple[np.ndarray, float]:
    content = Content("text", [f"{row:x}" for row in range(len(texts))], texts, "text", ())
    with empty_cache():
        return _seconds(Encoded(content, name, Runtime(usable_cores())).frozen)


def frozen(texts: list[str], peer) -> dict:
    sides = {
        "sentence-transformers": lambda: _seconds(lambda: peer.encode(texts)),
        "float32": lambda: _ours(texts, f"minilm@{TOKENS}@float32"),
        "seesaw": lambda: _ours(texts, f"minilm@{TOKENS}"),
    }
    runs = [{name: side() for name, side in sides.items()} for _ in range(REPEATS)]
    seconds = {name: round(min(run[name][1] for run in runs), 2) for name in sides}
    theirs, ours = (torch.tensor(runs[0][name][0]) for name in ("sentence-transformers", "seesaw"))
    cosines = torch.cosine_similarity(ours, theirs)
    return seconds | {
        "speed": round(seconds["sentence-transformers"] / seconds["seesaw"], 2),
        "mean cosine": round(cosines.mean().item(), 4),
        "least cosine": round(cosines.min().item(), 4),
    }


def main() -> None:
    from sentence_transformers import SentenceTransformer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    tasks, peer = parser.parse_args().tasks, SentenceTransformer(ALIASES["minilm"], device="cpu")
    peer.max_seq_length = TOKENS
    peer.encode(["warm"] * 64)
    _ours(["warm", "up"], "minilm")
    found = {}
    for task, count in TEXTS.items():
        texts = pl.read_csv(tasks / task / "nodes.csv")["text"].drop_nulls()
        found[task] = frozen(texts.unique(maintain_order=True)[:count].to_list(), peer)
    store("encoding", found)
    print_table(["texts", *found[task]], ([name, *row.values()] for name, row in found.items()))


if __name__ == "__main__":
    main()
