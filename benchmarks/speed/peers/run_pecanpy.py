"""PecanPy in its mode for uniform walks: EDGES.tsv OUT.npz THREADS"""

import sys

import numpy as np
from pecanpy.pecanpy import FirstOrderUnweighted

edges, out, threads = sys.argv[1:]
graph = FirstOrderUnweighted(workers=int(threads))
graph.read_edg(edges, weighted=False, directed=False)
vectors = graph.embed(dim=128, num_walks=10, walk_length=80, window_size=10, epochs=1)
np.savez(out, ids=graph.nodes, vectors=vectors)
