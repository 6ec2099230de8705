"""The model of peers/run_pyg.py in Seesaw's own training loop: GRAPH.npz LAYER EPOCHS"""

import json
import sys
import time

import numpy as np
import scipy.sparse as sp
import torch

from seesaw.arrays import as_csr
from seesaw.features.data import Data
from seesaw.limits import reuse_freed_memory
from seesaw.method.catalogue import resolve
from seesaw.nn.loop import optimise
from seesaw.nn.training import seeded
from seesaw.runtime import Progress, Runtime
from seesaw.tasks.classification import Multiclass
from seesaw.tasks.label_target import LabelSupervision


class Stopwatch(Progress):
    def __init__(self, device):
        self.cutoffs, self.backend = [], getattr(torch, device)

    def advance(self, fraction):
        self.backend.synchronize()
        self.cutoffs.append(time.perf_counter())


def measure(path, layer, epochs, device="cpu"):
    arrays = dict(np.load(path))
    labels, train, val, edges = (arrays[name] for name in ("labels", "train", "val", "edges"))
    classes = int(labels.max()) + 1
    data = Data(
        as_csr(sp.coo_array((np.ones(edges.shape[1]), tuple(edges)), (len(labels),) * 2)),
        as_csr(sp.csr_array(tuple(arrays.pop(name) for name in ("values", "indices", "indptr")))),
    )
    target = Multiclass("label", [str(number) for number in range(classes)])
    supervision = LabelSupervision(train, labels[train], val, labels[val], target, "accuracy")
    method = resolve(
        f"{layer}:hidden=256:dim={classes}:plain_last=true:input_dropout=0.5:shrinkage=0"
        f":epochs={epochs}:patience=0"
    )
    runtime = Runtime.checked(None, device, stopwatch := Stopwatch(device))
    with runtime.limit_threads(), seeded(0, device):
        loss = method.loss(data, supervision, 0, device)
        optimise(loss, method.schedule, None, runtime)
        quality = loss.requires_grad_(False).validate()
    return {"seconds": np.median(np.diff(stopwatch.cutoffs)), "quality": quality}


if __name__ == "__main__":
    reuse_freed_memory()
    print(json.dumps(measure(*sys.argv[1:])))
