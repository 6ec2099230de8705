"""The demo's graph: the documented functions and classes of Python's own standard library.

The source is parsed, never imported. Two definitions are linked where one refers to the other.
"""

import ast
import sysconfig
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from seesaw.data.io.writers import write_table
from seesaw.errors import SeesawError
from seesaw.notes import Message
from seesaw.store.files import require_writable

_PACKAGES = 12
_LEAST_WORDS = 4
_NODE_COLUMNS = ["id", "package", "docstring"]
_NOT_LIBRARY = {
    "site-packages",
    "dist-packages",
    "test",
    "tests",
    "idlelib",
    "turtledemo",
    "lib2to3",
}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class _Definition:
    id: str
    package: str
    text: str
    references: set[str]  # dotted names; those that start with a dot are methods of unknown objects


def write_demo_graph(folder: Path) -> tuple[Path, Path]:
    """Write edges.csv and nodes.csv, and return their paths."""
    require_writable(folder)
    paths = folder / "edges.csv", folder / "nodes.csv"
    if paths[1].exists() or paths[0].exists():
        header = ",".join(_NODE_COLUMNS).encode()
        if not (paths[1].is_file() and paths[1].read_bytes().startswith(header)):
            raise SeesawError(
                Message(
                    "{path} has an edges.csv or nodes.csv that the demo did not write. Choose "
                    "another folder with `folder`.",
                    path=str(folder),
                )
            )
    for table, path in reversed(list(zip(stdlib_tables(), paths, strict=True))):
        write_table(table, path)
    return paths


def stdlib_tables(root: Path | None = None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the edges and the nodes of the standard library's largest packages."""
    root = root or Path(sysconfig.get_path("stdlib"))
    found = {d.id: d for path in _sources(root) for d in _definitions(path, root)}
    sizes = Counter(definition.package for definition in found.values())
    if len(sizes) < 2:
        raise SeesawError(
            f"The demo reads Python's own source, and {root} has none. "
            "Use a Python that ships its .py files."
        )
    largest = {package for package, _ in sizes.most_common(_PACKAGES)}
    # Of `Timeout` and `timeout` one is kept, as ids that differ only in case draw a warning.
    kept = {name.lower(): name for name in reversed(found)}
    nodes = {n: d for n, d in found.items() if d.package in largest and kept[n.lower()] == n}
    # `thing.name()` can be resolved only where a single method has that name.
    last_names = Counter(name.rpartition(".")[2] for name in found)
    targets = {
        f".{last}": name for name in nodes if last_names[last := name.rpartition(".")[2]] == 1
    }
    targets |= {name: name for name in nodes}
    edges = {
        (min(name, target), max(name, target))
        for name, definition in nodes.items()
        for reference in definition.references
        if (target := targets.get(reference, name)) != name
    }
    rows = [(d.id, d.package, d.text) for d in nodes.values()]
    return (
        pl.DataFrame(sorted(edges), schema=["source", "target"], orient="row"),
        pl.DataFrame(rows, schema=_NODE_COLUMNS, orient="row"),
    )


def _sources(root: Path) -> list[Path]:
    tops = (
        [path for path in root.iterdir() if path.name not in _NOT_LIBRARY] if root.is_dir() else []
    )
    paths = [p for top in tops for p in (top.rglob("*.py") if top.is_dir() else [top])]
    return sorted(
        path
        for path in paths
        if path.suffix == ".py" and not _NOT_LIBRARY & set(path.relative_to(root).parts)
    )


def _definitions(path: Path, root: Path) -> Iterator[_Definition]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, OSError):
        return
    parts = path.relative_to(root).with_suffix("").parts
    module = ".".join(part for part in parts if part != "__init__")
    scope = _imports(tree, parts[:-1])
    top_level = [node for node in tree.body if isinstance(node, _DEFINITIONS)]
    scope |= {node.name: f"{module}.{node.name}" for node in top_level}
    for node in top_level:
        name = scope[node.name]
        members = [(name, node, scope)]
        if isinstance(node, ast.ClassDef):
            inside = scope | {"self": name, "cls": name}
            members += [
                (f"{name}.{m.name}", m, inside) for m in node.body if isinstance(m, _DEFINITIONS)
            ]
        for member_name, member, names in members:
            words = (ast.get_docstring(member) or "").split()
            if len(words) >= _LEAST_WORDS:
                text = " ".join(words).encode(errors="replace").decode()
                yield _Definition(member_name, parts[0], text, _references(member, names))


def _imports(tree: ast.Module, package: tuple[str, ...]) -> dict[str, str]:
    """Return the dotted name behind each name that the module imports at its top level."""
    scope = {}
    for node in tree.body:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                scope[alias.asname or top] = alias.name if alias.asname else top
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            for alias in node.names:
                scope[alias.asname or alias.name] = ".".join(
                    filter(None, (*base, node.module, alias.name))
                )
    return scope


def _references(definition: ast.AST, scope: dict[str, str]) -> set[str]:
    def dotted(node: ast.AST) -> str | None:
        if isinstance(node, ast.Name):
            return scope.get(node.id)
        if isinstance(node, ast.Attribute):
            return f"{dotted(node.value) or ''}.{node.attr}"
        return None

    return {name for node in ast.walk(definition) if (name := dotted(node))}
