"""The readers of GML and Pajek, which are NetworkX's."""

import re
from typing import Any

from seesaw.data.io.files import File
from seesaw.data.io.formats.source import Source, source_of
from seesaw.limits import MOST_NESTING

_PAIR = re.compile(r'#.*|\]|([^\W\d][^\s\[\]"]*+)\s*(?:(\[)|\s("[^"]*"|[^\s\[\]]+))')
_ESCAPED = "hex__"
_DRAWING = ("graphics", "LabelGraphics")


def read_gml(file: File) -> Source:
    import networkx

    try:
        graph = networkx.parse_gml((text := _mended(file)).split("\n"), label="id")
    except (networkx.NetworkXError, AttributeError, TypeError) as error:
        raise file.damaged("GML", error) from None
    # NetworkX numbers the nodes from 0, and writes their real ids as labels.
    labels = {str(label).strip() for _, label in graph.nodes(data="label") if label}
    names = {node: node for node in graph}
    if labels and list(graph) == list(map(str, range(len(labels)))):
        names = {node: data.pop("label") for node, data in graph.nodes(data=True)}
        file.note("labels-as-ids", "The nodes of {file} are numbered, so their labels are the ids.")
    is_directed = 'is_directed "1"' in text
    edges = [(names[a], names[b], _plain(d), is_directed) for a, b, d in graph.edges(data=True)]
    return source_of(file, ((names[n], _plain(d)) for n, d in graph.nodes(data=True)), edges)


def _mended(file: File) -> str:
    """Make the graph a directed multigraph of text values, so that NetworkX keeps all of it.

    It would refuse Adamic and Glance's polblogs.gml, which repeats edges, and read 1e-05 as 1.
    """
    depth = 0

    def mend(pair: re.Match[str]) -> str:
        nonlocal depth
        key, is_block, value = pair.groups()
        if (depth := depth + bool(is_block) - (pair[0] == "]")) > MOST_NESTING:
            raise file.error("{file} nests more than {most} deep. Flatten it.", most=MOST_NESTING)
        if key is None:
            return "]" if pair[0] == "]" else ""
        if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", key):  # graph-tool's keys start with "_"
            key = _ESCAPED + key.encode().hex()
        if is_block:
            return f"{key} [" + " directed 1 multigraph 1" * (key == "graph")
        key = f"is_{key}" if depth == 1 and key in ("directed", "multigraph") else key
        return '{} "{}"'.format(key, value.strip('"').replace("\n", "&#10;"))

    return _PAIR.sub(mend, file.text.replace("\r\n", "\n").replace("\r", "\n"))


def _plain(data: dict[str, Any]) -> dict[str, Any]:
    names = (bytes.fromhex(k[5:]).decode() if k.startswith(_ESCAPED) else k for k in data)
    return {name: v for name, v in zip(names, data.values(), strict=True) if name not in _DRAWING}


def read_pajek(file: File) -> Source:
    import networkx

    text = re.sub(r"(?m)^\s*(?:%.*)?\n", "", file.text.replace("\r\n", "\n")).strip()
    try:
        graph = networkx.parse_pajek(text)
        # It would misread lists of neighbours, and merge two nodes that have one label.
        if re.search(r"(?im)^\*\w+list", text) or not re.search(
            rf"(?i)\*vertices +{len(graph)}\b", text
        ):
            raise ValueError("give each node its own label, and each edge its own line")
    except (ValueError, IndexError, StopIteration, UnboundLocalError) as error:
        raise file.damaged("or unusual Pajek", error) from None
    edges = [(*edge, graph.is_directed()) for edge in graph.edges(data=True)]
    return source_of(file, ((node, {}) for node in graph), edges)
