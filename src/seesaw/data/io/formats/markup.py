"""The reader of GraphML and GEXF. Values stay text, and every edge record is kept.

The XML is parsed by expat. NetworkX's readers are not used, because they change what files mean.
They forget which end of an undirected edge is the source, which tells the two sides of a bipartite
graph. They overwrite a GEXF attribute named `label` with the node's caption. They refuse mixed
directions, GEXF's lists of numbers, and GraphML without a namespace. tests/test_formats.py has a
file for each of these.
"""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from seesaw.data.io.files import File
from seesaw.data.io.formats.source import Edge, Source, source_of
from seesaw.errors import SeesawError
from seesaw.limits import MOST_NESTING
from seesaw.notes import Note

Attributes = dict[str | None, str | None]


def read_markup(file: File) -> Source:
    root = _parse(file)
    graphs = root.findall("graph")
    if root.tag not in ("graphml", "gexf") or not graphs:
        raise SeesawError(f"{file.path} holds no GraphML or GEXF graph. Export it as one of those.")
    if root.find(".//hyperedge") is not None:
        raise SeesawError(f"{file.path} has hyperedges. Give each as a node linked to its members.")
    notes = [
        Note.warning(
            "several-graphs",
            "only the first of {count} graphs in {file} was read.",
            count=len(graphs),
            file=file.name,
        )
    ]
    read = _graphml if root.tag == "graphml" else _gexf
    return source_of(file.name, *read(root, graphs[0]), file.notes + notes * (len(graphs) > 1))


def _parse(file: File) -> Element:
    builder, parser, depth = TreeBuilder(), expat.ParserCreate(), 0

    def refuse(cause: str) -> None:
        raise SeesawError(
            f"{file.path} {cause} on line {parser.CurrentLineNumber}. Export it again as plain "
            "GraphML or GEXF."
        )

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > MOST_NESTING:
            refuse(f"nests more than {MOST_NESTING} deep")
        builder.start(tag.rpartition(":")[2], attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2])

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    # An entity can expand without bound, or name another file.
    parser.EntityDeclHandler = lambda *_: refuse("declares an XML entity")
    try:
        parser.Parse((file.text if file.encoding else file.content).lstrip(), True)
    except (expat.ExpatError, LookupError) as error:
        raise SeesawError(f"{file.path} is damaged XML ({error}). Export it again.") from None
    return builder.close()


def _defaults(keys: list[Element], names: Attributes) -> Attributes:
    found = {names[key.get("id")]: key.findtext("default") for key in keys}
    return {name: value for name, value in found.items() if value}


def _graphml(
    root: Element, graph: Element
) -> tuple[list[tuple[str | None, Attributes]], list[Edge]]:
    keys = root.findall("key")
    names: Attributes = {key.get("id"): key.get("attr.name") or key.get("id") for key in keys}
    defaults = {
        kind: _defaults([key for key in keys if key.get("for", "all") in (kind, "all")], names)
        for kind in ("node", "edge")
    }

    def attributes(element: Element) -> Attributes:
        found = dict(defaults[element.tag])
        for data in element.findall("data"):
            if not len(data):
                found[names.get(data.get("key"), data.get("key"))] = data.text
            elif caption := (data.findtext(".//NodeLabel") or "").strip():  # yEd's drawing
                found.setdefault("label", caption)
        return found

    usual = str(graph.get("edgedefault") == "directed").lower()
    return [(node.get("id"), attributes(node)) for node in graph.iter("node")], [
        (e.get("source"), e.get("target"), attributes(e), e.get("directed", usual) in ("true", "1"))
        for e in graph.iter("edge")
    ]


def _gexf(root: Element, graph: Element) -> tuple[list[tuple[str | None, Attributes]], list[Edge]]:
    names: dict[str, Attributes] = {}
    defaults = {}
    for kind in ("node", "edge"):
        keys = graph.findall(f"attributes[@class='{kind}']/attribute")
        names[kind] = {key.get("id"): key.get("title") or key.get("id") for key in keys}
        defaults[kind] = _defaults(keys, names[kind])

    def attributes(element: Element) -> Attributes:
        found, known = dict(defaults[element.tag]), names[element.tag]
        for value in element.findall("attvalues/attvalue"):  # of a value over time, the last
            key = value.get("for") or value.get("id")
            found[known.get(key, key)] = value.get("value")
        if "label" in element.attrib and element.tag == "node":
            found["caption" if "label" in known.values() else "label"] = element.get("label")
        if "weight" in element.attrib:
            found.setdefault("weight", element.get("weight"))
        return found

    usual = graph.get("defaultedgetype", "undirected")
    return [(node.get("id"), attributes(node)) for node in graph.iter("node")], [
        (e.get("source"), e.get("target"), attributes(e), e.get("type", usual) == "directed")
        for e in graph.iter("edge")
    ]
