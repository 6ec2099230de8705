"""Word2Vec on walks that are ready in memory: WALKS.npy OUT.npz THREADS"""

import json
import sys
import time

import numpy as np
from gensim.models import Word2Vec

walks, out, threads = sys.argv[1:]
paths = np.load(walks)
tokens = [str(node) for node in range(paths.max() + 1)]  # integers would spoil its noise table
sentences = [[tokens[node] for node in path] for path in paths.tolist()]
model = Word2Vec(vector_size=128, window=10, negative=5, sg=1, min_count=0, workers=int(threads))
model.build_vocab(sentences)
started = time.perf_counter()
model.train(sentences, total_examples=len(sentences), epochs=1)
print(json.dumps({"seconds": time.perf_counter() - started}))
np.savez(out, ids=model.wv.index_to_key, vectors=model.wv.vectors)
