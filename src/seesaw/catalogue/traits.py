"""What a recipe reads, and what it can do."""

from seesaw.catalogue.recipes import (
    Concat,
    Enriched,
    Given,
    LinkClassic,
    Majority,
    Neural,
    NodeClassic,
    PairTrees,
    Pretrained,
    Propagation,
    Recipe,
    SkipGram,
    Smoothed,
    Smoothing,
    Step,
    Supervised,
    Tabular,
)


def steps_of(recipe: Recipe | Step) -> tuple[Step, ...]:
    match recipe:
        case Concat(parts):
            return parts
        case Enriched(extra, model):
            return extra, model
        case Smoothed(model, smoothing):
            return *steps_of(model), smoothing
    return (recipe,)


def networks_of(recipe: Recipe | Step) -> list[Neural]:
    return [step for step in steps_of(recipe) if isinstance(step, Neural)]


def tuned_parts(recipe: Recipe | Step) -> list[Neural]:
    return [network for network in networks_of(recipe) if network.tuning]


def is_supervised(step: Recipe | Step) -> bool:
    """Whether this one step predicts by itself. Vectors from any other need a decoder."""
    if isinstance(step, Neural):
        return isinstance(step.objective, Supervised)
    return isinstance(step, NodeClassic | LinkClassic | Smoothing)


def needs_labels(recipe: Recipe) -> bool:
    return any(map(is_supervised, steps_of(recipe)))


def has_vectors(recipe: Recipe) -> bool:
    if isinstance(recipe, Smoothed):
        return has_vectors(recipe.model)
    return isinstance(steps_of(recipe)[-1], Neural | SkipGram | Given)


def reads_matrix(recipe: Recipe | Step) -> bool:
    """Whether it reads the encoded attributes, as against a raw column."""
    return any(
        step.architecture.prior in ("attributes", "adjacency")
        if isinstance(step, Neural)
        else isinstance(step, Tabular | PairTrees) and step.attributes
        for step in steps_of(recipe)
    )


def reads_raw(recipe: Recipe | Step) -> bool:
    return bool(tuned_parts(recipe)) or any(isinstance(s, Pretrained) for s in steps_of(recipe))


def reads_attributes(recipe: Recipe) -> bool:
    return reads_matrix(recipe) or reads_raw(recipe)


def reads_edges(recipe: Recipe) -> bool:
    return any(map(_reads_edges, steps_of(recipe)))


def _reads_edges(step: Step) -> bool:
    if isinstance(step, Neural):
        is_per_node = step.architecture.prior in ("table", "adjacency")
        return is_per_node or aggregates(step) or not is_supervised(step)
    if isinstance(step, Tabular):
        return bool(step.hops) or step.structure or step.labels
    return not isinstance(step, Majority | Pretrained | Given)


def has_walks(recipe: Recipe) -> bool:
    return any(isinstance(step, SkipGram) for step in steps_of(recipe))


def is_sampled(recipe: Recipe) -> bool:
    return any(network.schedule.batching != "full" for network in networks_of(recipe))


def aggregates(recipe: Recipe) -> bool:
    return any(network.architecture.aggregation != "none" for network in networks_of(recipe))


def follows_direction(recipe: Recipe) -> bool:
    """Walks and adjacency rows follow the arrows. All else takes an edge both ways."""
    reading = [step for step in steps_of(recipe) if _reads_edges(step)]
    return bool(reading) and all(
        isinstance(step, Neural | SkipGram) and not aggregates(step) for step in reading
    )


def serves_new_nodes(recipe: Recipe) -> bool:
    """Whether no weight belongs to a particular node."""
    return not any(isinstance(step, SkipGram | Given) for step in steps_of(recipe)) and all(
        network.architecture.prior in ("attributes", "backbone") for network in networks_of(recipe)
    )


def serves_other_graphs(recipe: Recipe) -> bool:
    """Whether it needs none of the nodes that it was trained on, not even for their labels."""
    return serves_new_nodes(recipe) and not any(
        isinstance(step, Propagation | Smoothing) or (isinstance(step, Tabular) and step.labels)
        for step in steps_of(recipe)
    )


def predicts_links(recipe: Recipe) -> bool:
    for_nodes = any(isinstance(step, NodeClassic | Smoothing) for step in steps_of(recipe))
    return not (for_nodes or reads_raw(recipe) or is_sampled(recipe))


def predicts_nodes(recipe: Recipe) -> bool:
    return not any(isinstance(step, LinkClassic) for step in steps_of(recipe))


def is_own(recipe: Recipe | Step) -> bool:
    """Whether it is the user's, so that what it reads is not known."""
    return any(
        isinstance(s, Given) or (isinstance(s, Neural) and s.module) for s in steps_of(recipe)
    )


def family(recipe: Recipe) -> str:
    if isinstance(recipe, Majority):
        return "baseline"
    if is_own(recipe):
        return "own"
    if not reads_edges(recipe):
        return "graph-free"
    if isinstance(recipe, Enriched) and isinstance(recipe.extra, Pretrained):
        return family(recipe.model)
    if len(steps_of(recipe)) > 1:
        return "hybrid"
    if not has_vectors(recipe):
        return "classic"
    return "gnn" if reads_attributes(recipe) else "shallow"
