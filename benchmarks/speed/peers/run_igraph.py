"""The modularity of igraph's Leiden, run until it is stable: EDGES.npy"""

import json
import random
import sys

import igraph
import numpy as np

random.seed(0)
graph = igraph.Graph(np.load(sys.argv[1]).tolist())
print(json.dumps({"modularity": graph.community_leiden("modularity", n_iterations=-1).modularity}))
