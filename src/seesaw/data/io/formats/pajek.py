"""The reader of Pajek, which is NetworkX's."""

import re

from seesaw.data.io.files import File
from seesaw.data.io.formats.source import Source, source_of


def read_pajek(file: File) -> Source:
    import networkx

    text = re.sub(r"(?m)^\s*(?:%.*)?\n", "", file.text.replace("\r\n", "\n")).strip()
    try:
        graph = networkx.parse_pajek(text)
        # It would misread lists of neighbours, and merge two nodes that have one label.
        has_all = re.search(rf"(?i)\*vertices +{len(graph)}\b", text)
        if re.search(r"(?im)^\*\w+list", text) or not has_all:
            raise ValueError("give each node its own label, and each edge its own line")
    except (ValueError, IndexError, StopIteration, UnboundLocalError) as error:
        raise file.damaged("or unusual Pajek", error) from None
    edges = [(*edge, graph.is_directed()) for edge in graph.edges(data=True)]
    return source_of(file, ((node, {}) for node in graph), edges)
