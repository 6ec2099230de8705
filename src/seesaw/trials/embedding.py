"""Vectors for their own sake: the steps of a trial, with no decoder."""

from seesaw.arrays import Array
from seesaw.catalogue.traits import has_vectors, needs_labels, reads_attributes
from seesaw.diagnostics.rank import measure_rank
from seesaw.errors import SeesawError
from seesaw.graph import Graph
from seesaw.tasks.nodes import Question
from seesaw.training.data import Data
from seesaw.trials import setup as setups
from seesaw.trials.costs import too_large
from seesaw.trials.trial import chain, trainer


def embed_graph(
    graph: Graph, method: str, label: str | None, seed: int, needs: setups.Needs
) -> Array:
    (recipe,), runtime = needs.recipes, needs.runtime
    progress, known = runtime.progress, None
    data = Data(graph.adjacency, None)
    if not has_vectors(recipe):
        raise SeesawError(f"{method} predicts without vectors. Choose an embedding or a network.")
    if needs_labels(recipe) and not (label or graph.label):
        raise SeesawError(
            f"{method} learns from labels. Name their column with --label, or choose a method "
            "that needs none, such as deepwalk or walk-gcn."
        )
    if needs_labels(recipe) or reads_attributes(recipe):
        if needs_labels(recipe) or label:
            setup, task = setups.for_nodes(graph, Question(label), seed, needs)
            known = task.known
        else:
            setup = setups.without_task(graph, needs)
        if obstacle := setup.obstacle(recipe):
            raise SeesawError(f"{method} cannot run: {obstacle}. Choose another --method.")
        if caveats := setup.caveats(recipe):
            progress.note(f"{method}: {'; '.join(caveats)}.")
        data = setup.data
    elif not graph.num_edges:
        raise SeesawError(f"{method} cannot run: the graph has no edges. Check the edge list.")
    elif graph.features is not None or set(graph.nodes.columns) - {label, graph.split}:
        progress.note(f"{method} reads only the edges. walk-gcn would use the attributes too.")
    if label:
        graph.column(label)

    if refusal := too_large(recipe, data, None):
        raise SeesawError(f"{method} cannot run: {refusal}. Lower --dim, or allow more memory.")
    progress.start(method, 0, 1)
    vectors = chain(recipe, data, None, trainer(known, seed, runtime)).vectors
    assert vectors is not None
    if not needs_labels(recipe) and (rank := measure_rank(vectors)).collapsed:
        progress.note(
            f"Warning: the vectors collapsed into {rank.rank} of their {rank.width} dimensions."
        )
    return vectors
