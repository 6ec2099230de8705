"""Seesaw's public surface as plain data: its names, arguments, flags, methods and settings.

To record a release, run this with that release installed: python tests/surface.py COMMIT
"""

import inspect
import json
import re
import sys
from pathlib import Path

import typer

import seesaw
from seesaw.cli.main import app

FOLDER = Path(__file__).with_name("released")


def arguments(function):
    """Return each argument's place (None if it is given by name only) and its default."""
    found = {}
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        is_variadic = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        is_required = parameter.default is parameter.empty and not is_variadic
        found[parameter.name] = {
            "place": place if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD else None,
            "default": "required" if is_required else repr(parameter.default),
        }
    return found


def library():
    found = {}
    for name in seesaw.__all__:
        value = getattr(seesaw, name)
        # Users get these from Seesaw, and never make one.
        is_returned = name in ("Model", "Result", "SeesawError")
        found[name] = {} if is_returned else arguments(value)
        members = vars(value) if inspect.isclass(value) else {}
        for member in (member for member in members if not member.startswith("_")):
            is_function = inspect.isfunction(members[member])
            found[f"{name}.{member}"] = arguments(members[member]) if is_function else {}
    return found


def commands(command, name):
    places = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    found = {name: {}}
    for parameter in command.params:
        is_placed = parameter in places
        for flag in [f"argument {places.index(parameter)}"] if is_placed else parameter.opts:
            default = "required" if parameter.required else str(parameter.default)
            found[name][flag] = {"place": None, "default": default}
    for word, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{name} {word}")
    return found


def settings():
    """Return the settings of each method, from the manual's table."""
    page = (Path(seesaw.__file__).parents[2] / "docs" / "methods.md").read_text(encoding="utf-8")
    shared, table = page.split("Every network has ")[1].split("\n", 1)
    found = {f"method {name}": {} for name in seesaw.methods()["method"]}
    rows = [("`gcn`", shared), *re.findall(r"(?m)^\| (`.*) \| (.*) \|$", table)]
    for names, keys in rows:
        for name in re.findall("`(.*?)`", names):
            optional = {"place": None, "default": ""}
            found[f"method {name}"] |= dict.fromkeys(re.findall("`(.*?)`", keys), optional)
    return found


def surface():
    return library() | commands(typer.main.get_command(app), "seesaw") | settings()


def breaks(old, new):
    """Return each way in which a program written against `old` could fail on `new`."""
    found = [f"{name} is gone" for name in old if name not in new]
    for name in old.keys() & new.keys():
        for argument, before in old[name].items():
            after = new[name].get(argument)
            if after is None:
                found.append(f"{name} lost {argument}")
            elif before["place"] not in (None, after["place"]):
                found.append(f"{name} moved {argument}")
            elif before["default"] not in ("required", after["default"]):
                found.append(f"{name} has another default for {argument}")
        added = new[name].keys() - old[name].keys()
        found += [f"{name} needs {key}" for key in added if new[name][key]["default"] == "required"]
    return sorted(found)


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in surface().items())
    (FOLDER / f"{sys.argv[1]}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
