"""ComplEx with the recipe of Lacroix et al., as Seesaw's has: TRIPLES.npy FOLDER THREADS DIM EPOCHS

That is a softmax over all entities for both ends, and the N3 penalty. The vectors are written after
every epoch, with the seconds of training so far.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from pykeen.models import ComplEx
from pykeen.training.callbacks import TrainingCallback
from pykeen.training.lcwa import SymmetricLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

path, folder, *numbers = sys.argv[1:]
threads, dim, epochs = map(int, numbers)
torch.set_num_threads(threads)
triples = CoreTriplesFactory.create(torch.as_tensor(np.load(path)))
small = partial(torch.nn.init.normal_, std=1e-3)
model = ComplEx(
    triples_factory=triples,
    embedding_dim=dim // 2,
    loss="crossentropy",
    regularizer=None,
    entity_initializer=small,
    relation_initializer=small,
    random_seed=0,
)
(nodes,), (relations,) = model.entity_representations, model.relation_representations


def score_heads(rt_batch, **named):
    """The same scores as PyKEEN's own, whose order of products takes a hundred times as long."""
    kinds, tails = rt_batch.T[..., None]
    return model.interaction(nodes(tails), relations(kinds).conj(), nodes()[None])


model.score_h = score_heads


class WithN3(SymmetricLCWATrainingLoop):
    def _process_batch(self, batch, start, stop, *more, **named):
        heads, kinds, tails = batch[0][start:stop].T
        cubes = sum(
            rows.abs().pow(3).sum() for rows in (nodes(heads), relations(kinds), nodes(tails))
        )
        return super()._process_batch(batch, start, stop, *more, **named) + 0.02 * cubes / len(
            heads
        )


class Keep(TrainingCallback):
    def post_epoch(self, epoch, epoch_loss, **named):
        global started
        seconds.append(time.perf_counter() - started + sum(seconds[-1:]))
        tables = {"nodes": nodes(), "relations": relations()}
        np.savez(Path(folder, f"{epoch}.npz"), **{k: v.detach().numpy() for k, v in tables.items()})
        started = time.perf_counter()


optimiser = torch.optim.Adagrad(model.parameters(), lr=0.1)
loop = WithN3(model, triples, optimiser, automatic_memory_optimization=False)
seconds, started = [], time.perf_counter()
loop.train(triples, num_epochs=epochs, batch_size=500, use_tqdm=False, callbacks=Keep())
print(json.dumps({"seconds": seconds}))
