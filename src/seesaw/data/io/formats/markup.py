"""The reader of GraphML and GEXF. Values stay text, and every edge record is kept.

NetworkX forgets which end of an undirected edge is the source, and refuses GEXF's lists and mixed
directions. Through it, air-routes-small-latest.graphml also takes nearly three times as long.
"""

import re
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from seesaw.data.io.files import File
from seesaw.data.io.formats.source import Edge, Source, source_of
from seesaw.limits import MOST_NESTING


def read_markup(file: File) -> Source:
    root = _parse(file)
    if root.tag not in ("graphml", "gexf") or (graph := root.find("graph")) is None:
        raise file.error("{file} holds no GraphML or GEXF graph. Export it as one of those.")
    if root.find(".//hyperedge") is not None:
        raise file.error("{file} has hyperedges. Give each as a node linked to its members.")
    if root.findall("graph")[1:]:
        file.warn("several-graphs", "only the first of the graphs in {file} was read.")
    nodes = [(node.get("id"), values) for node, values in _described(root, graph, "node")]
    usual = graph.get("edgedefault") or graph.get("defaultedgetype")
    edges: list[Edge] = []
    for edge, values in _described(root, graph, "edge"):
        is_directed = edge.get("directed", edge.get("type", usual)) in ("true", "1", "directed")
        edges.append((edge.get("source"), edge.get("target"), values, is_directed))
    return source_of(file, nodes, edges)


def _parse(file: File) -> Element:
    """Parse XML within the limits, and without its namespaces, which files often get wrong."""
    builder, parser, path = TreeBuilder(), expat.ParserCreate(), []

    def start(tag: str, attributes: dict[str, str]) -> None:
        path.append(builder.start(tag.rpartition(":")[2], attributes))
        if len(path) > MOST_NESTING:
            raise ValueError(f"it nests more than {MOST_NESTING} deep")

    def refuse(*_: object) -> None:  # an entity can expand without bound, or name another file
        raise ValueError("it declares an XML entity")

    parser.StartElementHandler, parser.CharacterDataHandler = start, builder.data
    parser.EndElementHandler = lambda _: builder.end(path.pop().tag)
    parser.EntityDeclHandler = refuse
    try:
        parser.Parse((file.text if file.encoding else file.content).lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise file.damaged("XML", error) from None
    return builder.close()


def _described(root: Element, graph: Element, kind: str) -> list[tuple[Element, dict[Any, Any]]]:
    """Return each "node" or "edge" of the graph with its values, by the names declared for them."""
    keys = root.findall("key") + graph.findall(f"attributes[@class='{kind}']/attribute")
    names = {
        key.get("id"): key.get("attr.name") or key.get("title") or key.get("id") for key in keys
    }
    lists = {names[key.get("id")] for key in keys if key.get("type", "").startswith("list")}
    own = (key for key in keys if key.get("for", "all") in (kind, "all"))
    defaults = {names[key.get("id")]: text for key in own if (text := key.findtext("default"))}
    caption = "caption" if root.tag == "gexf" and "label" in names.values() else "label"

    def values(element: Element) -> dict[Any, Any]:
        found: dict[Any, Any] = dict(defaults)
        for data in element.findall("data"):
            if not len(data):
                found[names.get(key := data.get("key"), key)] = (data.text or "").strip() or None
            elif text := data.findtext(".//NodeLabel", "").strip():  # yEd's drawing
                found.setdefault("label", text)
        for group in element.findall("attvalues"):
            for value in group:  # of a value that changes over time, the last is kept
                key = value.get("for") or value.get("id")
                found[names.get(key, key)] = value.get("value", "").strip() or None
        name, attribute = (caption, "label") if kind == "node" else ("weight", "weight")
        if text := element.get(attribute, "").strip():
            found.setdefault(name, text)
        return found | {name: _items(found[name]) for name in lists if found.get(name)}

    return [(element, values(element)) for element in graph.iter(kind)]


def _items(text: str) -> list[str]:
    items = re.split(r"\|" if "|" in text else "[,;]", text.strip("[] "))
    return [item.strip(" '\"") for item in items if item.strip()]
