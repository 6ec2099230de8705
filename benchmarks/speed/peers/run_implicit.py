"""Alternating least squares: MATRIX.npz OUT.npz THREADS DIM EPOCHS ALPHA PENALTY"""

import json
import sys
import time

import numpy as np
import scipy.sparse as sp
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

path, out, *numbers = sys.argv[1:]
threads, dim, epochs, alpha, penalty = map(int, numbers)
matrix, times = sp.csr_matrix(sp.load_npz(path)), []
with threadpool_limits(1, "blas"):  # as its manual asks
    for _ in range(3):
        # Its confidence of a link is alpha, where Hu et al.'s and ours is 1 + alpha.
        model = AlternatingLeastSquares(
            dim, penalty, 1 + alpha, iterations=epochs, num_threads=threads, random_state=0
        )
        started = time.perf_counter()
        model.fit(matrix, show_progress=False)
        times.append(time.perf_counter() - started)
print(json.dumps({"seconds": min(times)}))
np.savez(out, sources=model.user_factors, targets=model.item_factors)
