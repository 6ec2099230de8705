"""Write docs/api.md from the public docstrings: python docs/api.py"""

import ast
import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

import seesaw
from seesaw.method.catalogue import METHODS

PAGE = Path(__file__).with_name("api.md")
TEXT = """# API reference

This page lists every public name of `seesaw`, with its signature and docstring. Anything that is
in a submodule is internal. [The library](library.md) is the introduction.

**Tables come back as [Polars](https://pola.rs) frames**, written `pl.DataFrame` below. For pandas,
call `.to_pandas()` on one, which needs `pip install pandas pyarrow`. You can pass in either kind.

```python
import seesaw

table = seesaw.methods()  # Polars
table = table.to_pandas()  # pandas
```

| Job | Names |
| --- | --- |
{contents}

{sections}

## Settings of the methods

Every network has these settings: {shared}.

| Method | Its other settings |
| --- | --- |
{settings}

The range of each setting is in the method's file under `src/seesaw/method`, with an explanation
where one is needed. The settings that networks share are in `src/seesaw/nn/settings.py`.
"""
# A public name that is in none of these is listed under the last.
JOBS = {
    "Read data": "read read_database inspect Graph Database shared_edges amazon_graph",
    "Train and predict": "compare Result load Model Explanation methods demo",
    "Make vectors": "embed Embedding NodeEmbedder",
    "Explore without labels": "similar communities Communities anomalies draw",
    "Run the papers' experiments": "study Study",
    "Add your own model": "Method Traits connect GraNetLayer",
    "Errors, notes and the rest": "SeesawError Note Progress",
}
# These classes also have members that only Seesaw itself calls.
ONLY = {
    "Graph": "num_nodes num_edges to_scipy to_networkx to_pyg",
    "Database": "",
    "Method": "traits train apply",
    "Traits": "",
    "Note": "",
}
MADE_BY_USERS = ("NodeEmbedder", "GraNetLayer")
WIDTH = 96


def _signature(function, name: str) -> str:
    """Return the signature as the source spells it, which no version of a library changes."""
    node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    live, arguments = inspect.signature(function).parameters, []
    for argument in (*node.args.args, *node.args.kwonlyargs):
        if node.args.kwonlyargs and argument is node.args.kwonlyargs[0]:
            arguments.append("*")
        default = live[argument.arg].default
        given = "" if default is inspect.Parameter.empty else f" = {default!r}".replace("'", '"')
        arguments += [re.sub(r": '(.*)'$", r": \1", ast.unparse(argument)) + given] * (
            argument.arg != "self"
        )
    arguments += [f"**{ast.unparse(node.args.kwarg)}"] if node.args.kwarg else []
    returns = "" if node.name == "__init__" else f" -> {ast.unparse(node.returns)}"
    text = f"{name}({', '.join(arguments)}){returns}"
    if len(text) > WIDTH:
        text = "".join([f"{name}(\n", *(f"    {each},\n" for each in arguments), f"){returns}"])
    return f"```py\n{text}\n```"


def _prose(thing) -> str:
    """Return a docstring as Markdown, with its sections of arguments as lists."""
    text = inspect.cleandoc(thing.__doc__ or "")
    text = re.sub(r"(?m)^Args:$", "Arguments:\n", re.sub(r"(?m)^Attributes:$", r"\g<0>\n", text))
    text = re.sub(r"(?m)^ {4}(\w+): ", r"- `\1`: ", text)
    return re.sub(r"(?m)^ {8}", "  ", text)


def _members(kind: type) -> list[str]:
    names = [name for name in vars(kind) if not name.startswith("_")]
    parts = []
    for name in ONLY[kind.__name__].split() if kind.__name__ in ONLY else names:
        member, title = vars(kind)[name], f"{kind.__name__}.{name}"
        if isinstance(member, property | cached_property):
            getter = member.fget if isinstance(member, property) else member.func
            returns = _signature(getter, name).partition(" -> ")[2].removesuffix("\n```")
            parts.append(f"**`{title}`** (`{returns}`) {_prose(getter)}".strip())
        elif inspect.isfunction(member) and member.__module__.startswith("seesaw"):
            parts += [f"#### {title}", _signature(member, name), _prose(member)]
    # Properties come first, so that none seems to belong to the method above it.
    return sorted(parts, key=lambda part: not part.startswith(f"**`{kind.__name__}."))


def _entry(name: str) -> str:
    thing = getattr(seesaw, name)
    if inspect.isclass(thing):
        made = [_signature(thing.__init__, f"seesaw.{name}")] if name in MADE_BY_USERS else []
        parts = [f"### class {name}", *made, _prose(thing), *_members(thing)]
    else:
        parts = [f"### {name}", _signature(thing, f"seesaw.{name}"), _prose(thing)]
    return "\n\n".join(filter(None, parts))


def _link(name: str) -> str:
    return f"[`{name}`](#{'class-' * inspect.isclass(getattr(seesaw, name))}{name.lower()})"


def _quoted(names) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _settings() -> dict[str, str]:
    """Return the settings that networks share, and a table of each method's others."""
    settings = {name: method.setting_names for name, method in METHODS.items()}
    shared = [key for key in settings["gcn"] if key in settings["grace"]]
    by_settings: dict[str, list[str]] = {}
    for name, keys in settings.items():
        if own := [key for key in keys if key not in shared or "layers" not in keys]:
            by_settings.setdefault(_quoted(own), []).append(name)
    rows = (f"| {_quoted(names)} | {keys} |" for keys, names in by_settings.items())
    return {"shared": _quoted(shared), "settings": "\n".join(rows)}


def render() -> str:
    jobs = {job: names.split() for job, names in JOBS.items()}
    listed = {name for names in jobs.values() for name in names}
    jobs[[*jobs][-1]] += sorted(set(seesaw.__all__) - listed)
    return TEXT.format(
        **_settings(),
        contents="\n".join(f"| {job} | {', '.join(map(_link, n))} |" for job, n in jobs.items()),
        sections="\n\n".join(
            "\n\n".join([f"## {job}", *map(_entry, names)]) for job, names in jobs.items()
        ),
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
