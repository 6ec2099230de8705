"""Seesaw's training of a model of links, alone in a process: EDGES.npy OUT.npz THREADS METHOD

The edges are rows of source, relation and target.
"""

import json
import sys
import time

import numpy as np

from seesaw.features.links.known import Links, Pairs
from seesaw.method.catalogue import resolve
from seesaw.runtime import Runtime
from seesaw.tasks.links.supervision import LinkSupervision

path, out, threads, name = sys.argv[1:]
edges, method, runtime = np.load(path), resolve(name), Runtime(int(threads))
nodes, relations = edges[:, ::2].max() + 1, edges[:, 1].max() + 1
is_bipartite = edges[:, 0].max() < edges[:, 2].min()
kinds = (np.arange(nodes) > edges[:, 0].max()) * is_bipartite
allowed = np.tile(np.eye(2, dtype=bool) if is_bipartite else [[True]] * 2, (relations, 1, 1))
records, no_loops = Pairs(edges[:, ::2], edges[:, 1]), np.zeros(relations, bool)
links = Links(records, None, kinds.astype(int), allowed, no_loops, np.arange(relations), False)
# With choices given, it runs its whole schedule and does not validate, as the peers don't.
choices = {"share": 1} | {key: getattr(method, key, 0) for key in ("alpha", "penalty")}
supervision, times = LinkSupervision(records.ends, links, choices=choices), []
if method.uses_torch:
    import torch  # noqa: F401

with runtime.limit_threads():
    for _ in range(1 if method.uses_torch else 3):
        started = time.perf_counter()
        if method.uses_torch:
            arrays = method.train(None, supervision, 0, runtime).arrays
        else:
            arrays = method.learned(supervision, 0, runtime).arrays
        times.append(time.perf_counter() - started)
print(json.dumps({"seconds": min(times)}))
np.savez(out, **arrays)
