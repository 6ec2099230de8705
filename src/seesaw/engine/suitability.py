"""In which form a method runs on the data at hand, if at all, and what it misses of that."""

from seesaw.engine.setup import Setup
from seesaw.method.base import Method
from seesaw.method.estimator import on_history
from seesaw.method.history import for_timed_nodes
from seesaw.method.links.adapting import for_links
from seesaw.method.on_edges import for_edges
from seesaw.method.tables import for_tables
from seesaw.method.traits import EDGE_LABELS, Role
from seesaw.remote import edges_of


def suited(setup: Setup, method: Method) -> Method:
    """Return the method in the form in which it predicts what is asked."""
    if setup.examples.graph is None:
        return for_tables(method)
    if setup.links:
        return for_links(method, setup.links)
    if setup.predicts in EDGE_LABELS:
        return for_edges(on_history(method))
    return for_timed_nodes(on_history(method)) if setup.is_timed else method


def obstacle(setup: Setup, method: Method) -> str | None:
    """Return why the method can't run on this graph, if it can't."""
    traits = method.traits
    if setup.whole and not traits.is_inductive:
        return "it cannot serve new nodes without training"
    if setup.predicts and setup.predicts not in traits.predicts:
        return f"it predicts {' or '.join(traits.predicts) or 'nothing'}, not {setup.predicts}"
    if not edges_of(setup.data.adjacency).is_whole and not method.streams(setup.data):
        return "it needs the whole graph on one machine"
    is_long = setup.data.view and setup.data.view.past
    if is_long and traits.reads_edges and (traits.aggregates or not traits.reads_history):
        return "it needs the whole log in memory"
    if reason := method.lack_in(setup.data):
        return reason
    if traits.reads_tables:
        if setup.data.tables is None:
            return "it reads a database"
        is_empty = not setup.data.tables.sources
        return "no table has anything to tell of the examples" if is_empty else None
    if setup.examples.graph is None and (traits.reads_edges or traits.reads_raw):
        return "it reads a graph, and this is a database"
    if setup.is_timed and (reason := _against_time(setup, method)):
        return reason
    if setup.links and (reason := method.unfit_for(setup.links)):
        return reason
    if traits.reads_view and setup.data.view and not len(setup.data.view.ends):
        return "the graph has no edges"
    if traits.reads_raw and setup.data.raw is None:
        return "the nodes have no text or images"
    if traits.reads_history:
        return None
    if traits.reads_edges:
        return None if setup.data.adjacency.nnz else "the graph has no edges"
    is_blind = traits.reads_matrix and setup.attributes.is_stand_in
    if is_blind and traits.reads_edge_columns and (view := setup.data.view):
        is_blind = view.edge_columns is None and not view.has_types
    lack = (
        "the nodes have no attributes"
        if setup.examples.graph
        else "the entity has no row of its own"
    )
    return lack if is_blind else None


def _against_time(setup: Setup, method: Method) -> str | None:
    """Return why the method can't run where examples have cutoffs, if it can't."""
    traits, steps = method.traits, (step.traits for step in method.steps)
    if setup.links:
        return None if traits.reads_history else "it would let later edges reach earlier examples"
    if all(step.reads_history or not (step.reads_edges or step.is_own) for step in steps):
        return None
    # Only the ends of edges can be embedded once, on the graph before the validation period.
    if setup.predicts not in EDGE_LABELS or traits.is_own or traits.reads_history:
        return "it would let later edges reach earlier examples"
    return None if setup.is_in_order else "it needs a split that is in the order of time"


def caveats(setup: Setup, method: Method) -> list[str]:
    """Return what the method ignores of the input, or has to do without."""
    traits, graph = method.traits, setup.examples.graph
    if traits.is_own:
        return []
    if graph is None:
        return ["reads only the entity's own row"] * (
            not traits.reads_edges and traits.role is not Role.GUESS
        )
    lacks_matrix = traits.reads_matrix and setup.attributes.is_stand_in
    lacks_matrix &= (traits.aggregates and not traits.reads_history) or not traits.reads_view
    lacks_matrix &= not traits.scores_lists
    lacks_weights = traits.ignores_weights and graph.weighted
    is_both_ways = traits.reads_edges and not traits.follows_direction
    found = {
        "ignores the edges": not traits.reads_edges,
        "ignores the attributes": not (setup.lacks_attributes or traits.reads_attributes),
        "uses degrees for want of attributes": lacks_matrix,
        "takes edges both ways": graph.directed and is_both_ways,
        "counts paths without their weights": lacks_weights and not traits.reads_history,
        "ignores the weights": lacks_weights and traits.reads_history,
    }
    if (links := setup.links) and traits.reads_edges:
        has_times = links.records.times is not None
        found |= {
            "ignores the attributes": found["ignores the attributes"] and not traits.backs_off,
            "takes edges both ways": is_both_ways and not links.is_unordered,
            "ignores the other types of edges": links.relations > 1
            and traits.follows_direction
            and not traits.reads_types,
            "ignores the types of edges": links.relations > 1 and is_both_ways,
            "ignores the times": has_times and not traits.reads_times,
        }
    if view := setup.data.view:
        is_static = traits.reads_edges and not traits.reads_history
        lacks_types = traits.reads_edges and not traits.reads_types
        has_columns, has_times = view.edge_columns is not None, view.edge_times is not None
        found |= {
            "ignores the types of edges": view.has_types and lacks_types,
            "ignores the edges' columns": has_columns and not traits.reads_edge_columns,
            "fitted on the graph before the validation period": is_static and view.is_timed,
            "ignores the times": is_static and has_times and not view.is_timed,
        }
    elif graph.dataset and graph.dataset.stands_for is not None:
        found["ignores the types of edges"] = traits.reads_edges and graph.dataset.num_edges > 1
    return [caveat for caveat, holds in found.items() if holds]
