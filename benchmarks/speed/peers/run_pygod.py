"""PyGOD's detectors with their defaults, on the whole graph: FOLDER OUT.npz"""

import sys

import numpy as np
import pandas as pd
import torch
from pygod import detector
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

NAMES = "DOMINANT", "AnomalyDAE", "CoLA", "GAE", "OCGNN"


def whole(data, *_, **__):
    """Its default is one batch of all nodes, but its loader needs a package with no wheels."""
    batch = data.clone()
    batch.batch_size, batch.n_id = data.num_nodes, torch.arange(data.num_nodes)
    return [batch]


detector.base.NeighborLoader = whole
nodes, edges = (pd.read_parquet(f"{sys.argv[1]}/{name}.parquet") for name in ("nodes", "edges"))
ends = np.array([pd.Index(nodes["id"]).get_indexer(edges[end]) for end in edges])
features, scores = torch.tensor(nodes.filter(regex=r"^f\d").to_numpy(np.float32)), {}
for name in NAMES:
    torch.manual_seed(0)
    graph = Data(features, to_undirected(torch.tensor(ends)))
    # Those that rebuild the dense matrix of edges take hours on a large graph.
    epochs = 10 if len(nodes) > 5000 and name in NAMES[:2] else 100
    scores[name] = getattr(detector, name)(epoch=epochs).fit(graph).decision_score_.numpy()
np.savez(sys.argv[2], **scores)
