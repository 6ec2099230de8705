"""The reader of GML. NetworkX refuses Adamic and Glance's polblogs.gml, which repeats edges."""

import html
import re
from typing import Any

from seesaw.data.io.files import File
from seesaw.data.io.formats.source import Edge, Source, source_of
from seesaw.limits import MOST_NESTING

_TOKEN = re.compile(r'"[^"]*"|[\[\]]|#.*|[^\s\[\]]+')
_DRAWING = ("graphics", "LabelGraphics")
_LIST_START = "_networkx_list_start"

Block = dict[str, list[Any]]  # a key may repeat


def read_gml(file: File) -> Source:
    if len(graphs := _blocks(_parse(file), "graph")) != 1:
        raise file.error("{file} holds {count} GML graphs. Export one to it.", count=len(graphs))
    nodes, links = (list(map(_plain, _blocks(graphs[0], kind))) for kind in ("node", "edge"))
    ids, names = [str(node.pop("id", "")) for node in nodes], {}
    # NetworkX numbers the nodes from 0, and writes their real ids as labels.
    labels = {str(node["label"]).strip() for node in nodes if node.get("label")}
    if ids and ids == list(map(str, range(len(labels)))):
        names = {number: str(node.pop("label")) for number, node in zip(ids, nodes, strict=True)}
        file.note("labels-as-ids", "The nodes of {file} are numbered, so their labels are the ids.")
    is_directed = graphs[0].get("directed") == ["1"]
    edges: list[Edge] = []
    for link in links:
        source, target = str(link.pop("source", "")), str(link.pop("target", ""))
        edges.append((names.get(source, source), names.get(target, target), link, is_directed))
    return source_of(file, zip(names.values() or ids, nodes, strict=True), edges)


def _blocks(block: Block, key: str) -> list[Block]:
    return [value for value in block.get(key, []) if isinstance(value, dict)]


def _plain(block: Block) -> dict[str, Any]:
    record = {}
    for key, values in block.items():
        items = [_plain(v) if isinstance(v, dict) else v for v in values if v != _LIST_START]
        if key not in _DRAWING:
            record[key] = items[0] if len(values) == len(items) == 1 else items
    return record


def _parse(file: File) -> Block:
    stack: list[Block] = [{}]
    tokens = (found for found in _TOKEN.finditer(file.text) if found[0][0] != "#")
    for found in tokens:
        if (key := found[0]) == "]" and len(stack) > 1:
            stack.pop()
            continue
        token = after[0] if (after := next(tokens, None)) else "]"
        if token == "]" or not (key[0].isalpha() or key[0] == "_"):
            line = file.text.count("\n", 0, found.start()) + 1
            raise file.damaged("GML", ValueError(f"line {line} has a stray {key[:20]!r}"))
        value: Any = {} if token == "[" else html.unescape(token.strip('"'))
        stack[-1].setdefault(key, []).append(value)
        if token == "[":
            stack.append(value)
        if len(stack) > MOST_NESTING:
            raise file.error("{file} nests more than {most} deep. Flatten it.", most=MOST_NESTING)
    if len(stack) > 1:
        raise file.damaged("GML", ValueError("it ends early"))
    return stack[0]
