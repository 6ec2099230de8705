"""The SEESAW paper's four rules of thumb, applied to a graph's numbers."""

from seesaw.features.diagnostics.homophily import Homophily
from seesaw.features.diagnostics.rank import Rank
from seesaw.notes import Message

GUIDE_CAVEAT = Message(
    "These are rules of thumb from Section 5 of the SEESAW paper, and they often pick wrongly. "
    "`seesaw.compare` puts them to the test."
)
# The paper gives no thresholds. Its GNNs collapse at 1% of the attributes, some 5 to 87 columns.
_RICH_RANK = 64
_HOMOPHILIC = 0.25
_WIDTH = 128


def guide(
    rank: Rank | None, homophily: Homophily | None, nodes: int, columns: int
) -> list[dict[str, str | None]]:
    """`rank` is the attributes', if there are any."""
    growth = (
        f"if the graph will grow. A shallow method has vectors only for the {nodes:,} nodes that "
        "it was trained on."
    )
    return [
        _attribute_rule(rank),
        _homophily_rule(homophily),
        _rule("new nodes", "gnn", growth),
        _parameter_rule(nodes, columns),
    ]


def _rule(question: str, favours: str | None, reason: str) -> dict[str, str | None]:
    return {"question": question, "favours": favours, "reason": reason}


def _attribute_rule(rank: Rank | None) -> dict[str, str | None]:
    if rank is None:
        return _rule(
            "attributes", "shallow", "as there are none, and a GNN's vectors would collapse."
        )
    rich = rank.rank >= _RICH_RANK
    judgement = "rich" if rich else "so few that a GNN's vectors may collapse"
    return _rule(
        "attributes",
        "gnn" if rich else "shallow",
        f"as {rank.width:,} attributes of rank {rank.rank:,} are {judgement} "
        f"(the line is rank {_RICH_RANK}).",
    )


def _homophily_rule(homophily: Homophily | None) -> dict[str, str | None]:
    if homophily is None:
        return _rule(
            "homophily", None, Message("as it takes linked nodes with a `label` to measure it.")
        )
    high = homophily.adjusted >= _HOMOPHILIC
    return _rule(
        "homophily",
        "gnn" if high else "shallow",
        f"as at an adjusted homophily of {homophily.adjusted:.2f} aggregation should "
        f"{'help' if high else 'hurt many nodes'} (the line is {_HOMOPHILIC}).",
    )


def _parameter_rule(nodes: int, columns: int) -> dict[str, str | None]:
    shallow, gnn = nodes * _WIDTH, (columns + _WIDTH + 2) * _WIDTH
    return _rule(
        "parameters",
        "gnn" if gnn < shallow else "shallow",
        f"if memory is short. At width {_WIDTH}, a table has {shallow:,} parameters and a "
        f"two-layer GCN {gnn:,}.",
    )
