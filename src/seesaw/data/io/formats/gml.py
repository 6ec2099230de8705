"""The reader of GML.

NetworkX's reader is not used. It refuses Adamic and Glance's polblogs.gml, which repeats edges, and
it silently reads the weight 1e-05, as igraph writes it, as 1.
"""

import html
import re
from typing import Any

from seesaw.data.io.files import File
from seesaw.data.io.formats.source import Edge, Source, source_of
from seesaw.errors import SeesawError
from seesaw.limits import MOST_NESTING
from seesaw.notes import Note

_TOKEN = re.compile(r'"[^"]*"|[\[\]]|#.*|[^\s\[\]]+')
_DRAWING = ("graphics", "LabelGraphics")
_LIST_START = "_networkx_list_start"

Block = dict[str, list[Any]]  # a key may repeat


def read_gml(file: File) -> Source:
    graphs = _blocks(_parse(file), "graph")
    if len(graphs) != 1:
        raise SeesawError(f"{file.path} holds {len(graphs)} GML graphs. Export one graph to it.")
    nodes, links = ([_plain(b) for b in _blocks(graphs[0], kind)] for kind in ("node", "edge"))
    ids, notes, names = [_end(node, "id") for node in nodes], list(file.notes), {}
    # NetworkX numbers the nodes from 0, and writes their real ids as labels.
    labels = {str(node["label"]).strip() for node in nodes if node.get("label")}
    if ids == list(map(str, range(len(labels)))) and ids:
        names = {number: _end(node, "label") for number, node in zip(ids, nodes, strict=True)}
        notes.append(
            Note(
                "labels-as-ids",
                "The nodes of {file} are numbered, so their labels serve as ids.",
                file=file.name,
            )
        )
    is_directed = graphs[0].get("directed") == ["1"]
    edges: list[Edge] = []
    for link in links:
        source, target = _end(link, "source"), _end(link, "target")
        edges.append((names.get(source, source), names.get(target, target), link, is_directed))
    return source_of(file.name, zip(names.values() or ids, nodes, strict=True), edges, notes)


def _end(record: dict[str, Any], key: str) -> str:
    return str(record.pop(key, ""))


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
    key, position = None, 0

    def damaged(cause: str) -> SeesawError:
        line = file.text.count("\n", 0, position) + 1
        return SeesawError(f"{file.path} is damaged GML: line {line} {cause}. Export it again.")

    for found in _TOKEN.finditer(file.text):
        token, position = found[0], found.start()
        if token.startswith("#"):
            continue
        if key is None and token == "]" and len(stack) > 1:
            stack.pop()
        elif token == "]" or (key is None and not (token[0].isalpha() or token[0] == "_")):
            raise damaged(f"has a stray {token[:20]!r}")
        elif key is None:
            key = token
        else:
            value: Any = {} if token == "[" else html.unescape(token.strip('"'))
            stack[-1].setdefault(key, []).append(value)
            key = None
            if token == "[":
                stack.append(value)
            if len(stack) > MOST_NESTING:
                raise damaged(f"nests more than {MOST_NESTING} deep")
    if key is not None or len(stack) > 1:
        raise damaged("ends the file early")
    return stack[0]
