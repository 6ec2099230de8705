"""The readers of GraphML and GEXF, which are NetworkX's."""

import io
import re
from typing import Any
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, tostring
from xml.parsers import expat

from seesaw.data.io.files import File
from seesaw.data.io.formats.source import Edge, Source, source_of
from seesaw.limits import MOST_NESTING

_SPACES = {"graphml": "graphml.graphdrawing.org/xmlns", "gexf": "www.gexf.net/1.2draft"}
_KEPT = re.compile(r"(graph|key|default|data|(node|edge|attribute|attvalue)s?)$")


def read_markup(file: File) -> Source:
    import networkx

    root = _parse(file)
    if root.tag not in _SPACES or (graph := root.find("graph")) is None:
        raise file.error("{file} holds no GraphML or GEXF graph. Export it as one of those.")
    if root.find(".//hyperedge") is not None:
        raise file.error("{file} has hyperedges. Give each as a node linked to its members.")
    if root.findall("graph")[1:]:
        file.warn("several-graphs", "only the first of the graphs in {file} was read.")
    listed, links = list(graph.iter("node")), [edge.attrib for edge in graph.iter("edge")]
    captions = {n.get("id", ""): n.get("label") or n.findtext("data//NodeLabel") for n in listed}
    if len(captions) < len(listed) and len(captions) < len({tostring(n).strip() for n in listed}):
        raise file.error("{file} has two different nodes with one id. Keep one of them.")
    caption = "label" if root.find(".//*[@class='node']/*[@title='label']") is None else "caption"
    usual = graph.get("edgedefault") or graph.get("defaultedgetype")
    read = networkx.read_gexf if root.tag == "gexf" else networkx.read_graphml
    try:
        peer = networkx.MultiDiGraph(read(io.BytesIO(_mended(root, graph))))
    except (networkx.NetworkXError, RuntimeError) as error:
        raise file.damaged("XML", error) from None
    nodes = [
        (node, _values(peer.graph.get("node_default", {}) | peer.nodes[node], caption, text))
        for node, text in captions.items()
    ]
    numbered = {int(d.get("id", k)): (a, b, d) for a, b, k, d in peer.edges(keys=True, data=True)}
    edges: list[Edge] = []
    for number, link in enumerate(links):
        source, target, data = numbered[number]
        values = _values(peer.graph["edge_default"] | data, "weight", link.get("weight"))
        is_directed = link.get("directed", link.get("type", usual)) in ("true", "1", "directed")
        edges.append((source, target, values, is_directed))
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
    parser.EndElementHandler, parser.EntityDeclHandler = (
        lambda _: builder.end(path.pop().tag),
        refuse,
    )
    try:
        parser.Parse((file.text if file.encoding else file.content).lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise file.damaged("XML", error) from None
    return builder.close()


def _mended(root: Element, graph: Element) -> bytes:
    """Make the graph a directed one with numbered edges and text values, and no drawing or times.

    Otherwise NetworkX forgets which end is the source, and refuses mixed directions and lists.
    """
    root.attrib = {"xmlns": f"http://{_SPACES[root.tag]}"}
    for parent in root.iter():
        parent[:] = [c for c in parent if _KEPT.match(c.tag) and not (c.tag == "data" and len(c))]
        parent.attrib.pop("mode", None)
    graph.attrib = {"edgedefault": "directed", "defaultedgetype": "directed"}
    for number, edge in enumerate(graph.iter("edge")):
        edge.attrib = {end: edge.get(end, "") for end in ("source", "target")} | {"id": str(number)}
    for node in graph.iter("node"):
        node.attrib = {"id": node.get("id", "")}
    if root.tag == "graphml":  # NetworkX would skip the graphs inside nodes
        graph[:] = [*graph.iter("node"), *graph.iter("edge")]
    for value in graph.iter("attvalue"):
        value.attrib.setdefault("for", value.get("id", ""))
    for name in {d.get("key", "") for d in graph.iter("data")} - {k.get("id") for k in root}:
        SubElement(root, "key", id=name)
    for key in (*root.iter("key"), *root.iter("attribute")):
        # The prefix keeps a user's attribute apart from those that NetworkX adds.
        kind = "list" if key.get("type", "").startswith("list") else "text"
        name = f"{kind}:{key.get('attr.name') or key.get('title') or key.get('id')}"
        key.attrib |= {"attr.name": name, "title": name, "attr.type": "string", "type": "string"}
        key.attrib.pop("yfiles.type", None)
        key[:] = [default for default in key if default.text]
        if key.tag == "key" and len(key) and key.get("for", "all") == "all":
            key.set("for", "node")
            SubElement(root, "key", key.attrib | {"id": name, "for": "edge"}).extend(key)
    return bytes(tostring(root))


def _values(data: dict[str, Any], own: str, text: str | None) -> dict[str, Any]:
    """Return the user's attributes, and under `own` what the element itself says."""
    found: dict[str, Any] = {}
    for key, value in data.items():
        if key.startswith("text:"):
            found[key[5:]] = value.strip() or None
        elif key.startswith("list:"):
            items = re.split(r"\|" if "|" in value else "[,;]", value.strip("[] "))
            found[key[5:]] = [item.strip(" '\"") for item in items if item.strip()]
    return found | {own: text.strip()} if text and text.strip() and own not in found else found
