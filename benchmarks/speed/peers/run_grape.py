"""GRAPE's skip-gram: EDGES.tsv OUT.npz P Q EPOCHS"""

import sys

import numpy as np
from ensmallen import Graph, models

edges, out, p, q, epochs = sys.argv[1:]
graph = Graph.from_csv(
    edge_path=edges,
    edge_list_separator="\t",
    edge_list_header=False,
    sources_column_number=0,
    destinations_column_number=1,
    directed=False,
    verbose=False,
)
settings = {
    "embedding_size": 128,
    "iterations": 10,
    "walk_length": 80,
    "window_size": 5,  # fixed, so as wide as word2vec's shrinking one of 10
    "number_of_negative_samples": 5,
    "epochs": int(epochs),
    "learning_rate": 0.01,
    "learning_rate_decay": 0.5,
    "return_weight": 1 / float(p),
    "explore_weight": 1 / float(q),
    "verbose": False,
}
central, contextual = models.SkipGram(**settings).fit_transform(graph)
np.savez(out, ids=graph.get_node_names(), vectors=central + contextual)
