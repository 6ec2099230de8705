"""Epochs of a two-layer GNN in PyG: GRAPH.npz LAYER EDGES ATTRIBUTES SECONDS EPOCHS

EDGES is edge_index or csr, and ATTRIBUTES is dense or sparse. It stops after SECONDS or EPOCHS.
"""

import json
import statistics
import sys
import time

import numpy as np
import torch
from torch.nn import functional
from torch_geometric import nn
from torch_geometric.utils import add_self_loops, to_torch_csr_tensor

WIDTH, HEADS, DROPOUT = 256, 4, 0.5


class Sage(torch.nn.Module):
    """SAGEConv averages the wide inputs and maps them after. The other order is much faster."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.mean = nn.SimpleConv("mean")
        self.others = nn.Linear(inputs, outputs, False, "glorot")
        self.own = nn.Linear(inputs, outputs, True, "glorot", "zeros")

    def forward(self, x, edges):
        return self.mean(self.others(x), edges) + self.own(x)


def make(layer, inputs, outputs, heads):
    if layer == "gcn":
        return nn.GCNConv(inputs, outputs, normalize=False)
    if layer == "sage":
        return Sage(inputs, outputs)
    kind = nn.GATConv if layer == "gat" else nn.GATv2Conv
    return kind(inputs, outputs // heads, heads, add_self_loops=False)


def graph_for(layer, edges, nodes, layout):
    weights = None
    if layer == "gcn":
        edges, weights = nn.conv.gcn_conv.gcn_norm(edges, num_nodes=nodes)
    elif layer != "sage":
        edges, _ = add_self_loops(edges, num_nodes=nodes)
    if layout == "csr":
        return [to_torch_csr_tensor(edges, weights, nodes)]
    return [edges] if weights is None else [edges, weights]


def measure(path, layer, edge_layout, attribute_layout, seconds, epochs, device="cpu"):
    data = {name: torch.as_tensor(array, device=device) for name, array in np.load(path).items()}
    labels, train, val, edges = (data[name] for name in ("labels", "train", "val", "edges"))
    x = torch.sparse_csr_tensor(data["indptr"], data["indices"], data["values"])
    x = x.to_dense() if attribute_layout == "dense" else x
    graph = graph_for(layer, edges, len(labels), edge_layout)

    torch.manual_seed(0)
    classes = int(labels.max()) + 1
    first, second = make(layer, x.shape[1], WIDTH, HEADS), make(layer, WIDTH, classes, 1)
    head = torch.nn.Linear(classes, classes)  # Seesaw's networks end in one
    model = torch.nn.ModuleList([first, second, head]).to(device)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, fused=True)

    def forward(training):
        if x.is_sparse_csr:
            values = functional.dropout(x.values(), DROPOUT, training)
            inputs = torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape)
        else:
            inputs = functional.dropout(x, DROPOUT, training)
        hidden = functional.dropout(first(inputs, *graph).relu(), DROPOUT, training)
        return head(second(hidden, *graph))

    times = []
    while len(times) < 2 or (sum(times[1:]) < float(seconds) and len(times) < int(epochs)):
        started = time.perf_counter()
        functional.cross_entropy(forward(True)[train], labels[train]).backward()
        optimiser.step()
        optimiser.zero_grad()
        getattr(torch, device).synchronize()
        times.append(time.perf_counter() - started)
    with torch.no_grad():
        accuracy = (forward(False)[val].argmax(dim=1) == labels[val]).float().mean().item()
    return {"seconds": statistics.median(times[1:]), "quality": accuracy}


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
