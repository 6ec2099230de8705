"""An edge list as ids and a symmetric CSR matrix, by pandas and SciPy: EDGES.csv"""

import json
import sys

import numpy as np
import pandas as pd
import scipy.sparse as sp

edges = pd.read_csv(sys.argv[1], engine="pyarrow")
codes, ids = pd.factorize(pd.concat([edges["source"], edges["target"]], ignore_index=True))
sources, targets = codes.astype(np.int32).reshape(2, -1)
kept = sources != targets
entries = np.ones(kept.sum(), bool), (sources[kept], targets[kept])
arcs = sp.csr_array(entries, shape=(len(ids), len(ids)))
adjacency = (arcs + arcs.T).astype(np.float32)
print(json.dumps({"nodes": len(ids), "edges": adjacency.nnz // 2}))
