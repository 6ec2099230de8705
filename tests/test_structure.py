"""The rules that keep a method in one file and a task in one file, read from the source."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import seesaw
from seesaw.cli.wording import in_flags
from seesaw.notes import Message, Note
from seesaw.tasks.base import Task
from seesaw.tasks.catalogue import TARGETS
from seesaw.tasks.supervision import Supervision
from seesaw.tasks.target import Target

SOURCE = Path(seesaw.__file__).parent
TREES = {
    path.relative_to(SOURCE).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
    for path in SOURCE.rglob("*.py")
}


def found(test, outside):
    """Return the places outside these folders of the nodes that pass the test."""
    trees = ((name, tree) for name, tree in TREES.items() if not name.startswith(outside))
    return [
        f"{name}:{node.lineno}" for name, tree in trees for node in ast.walk(tree) if test(node)
    ]


def descendants(kind):
    return {name for sub in kind.__subclasses__() for name in {sub.__name__} | descendants(sub)}


def asks_for(names):
    def test(node):
        is_call = isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance"
        asked = node.args[1] if is_call else node.cls if isinstance(node, ast.MatchClass) else None
        return asked and names & set(re.findall(r"\w+", ast.unparse(asked)))

    return test


def test_nothing_asks_which_method_it_has():
    seesaw.methods()
    assert {"SkipGram", "Network", "Trees"} <= (names := descendants(seesaw.Method))
    assert found(asks_for(names), outside=()) == []


def test_nothing_outside_the_tasks_asks_which_task_it_has():
    names = descendants(Task) | descendants(Target) | descendants(Supervision)
    assert found(asks_for(names), outside=()), "the tasks' own files do ask"
    assert found(asks_for(names), outside=("tasks/", "method/fitted.py")) == []

    def compares_kind(node):
        return isinstance(node, ast.Compare) and any(
            isinstance(side, ast.Constant) and side.value in TARGETS for side in node.comparators
        )

    assert found(compares_kind, outside=("tasks/", "data/")) == []


def test_only_one_function_sets_a_time_against_a_cutoff():
    def compares_with_cutoff(node):
        is_order = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt | ast.LtE)
        names = [ast.unparse(side) for side in node.comparators] if is_order else []
        return any("cutoff" in name for name in names)

    assert found(compares_with_cutoff, outside=()) == ["kernels/cutoffs.py:8"]


def test_only_the_command_line_speaks_of_flags():
    def names_flag(node):
        text = node.value if isinstance(node, ast.Constant) else None
        return isinstance(text, str) and re.search(r"(?<!start )(?<![\w-])--[a-z]", text)

    assert found(names_flag, outside=())
    assert found(names_flag, outside="cli/") == []


def test_no_template_is_made_from_users_text():
    def has_f_string(node):
        kind = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        is_message = kind in ("Message", "Note", "Note.warning")
        return is_message and any(isinstance(argument, ast.JoinedStr) for argument in node.args)

    assert found(has_f_string, outside="notes.py") == []


def test_a_note_is_worded_for_each_interface_and_facts_stay_as_they_are():
    cure = Message("add `split_time={column}`", column="a b")
    note = Note.warning("example", "{text} is odd: {cure}.", text="`label` {x}", cure=cure)
    assert note == "Warning: `label` {x} is odd: add `split_time='a b'`."
    assert in_flags(note) == "Warning: `label` {x} is odd: add --split-time 'a b'."
    assert (in_flags(note).code, in_flags(note).is_warning) == ("example", True)


@pytest.mark.parametrize("name", seesaw.__all__)
def test_no_module_hides_a_public_name(name):
    assert not {f"{name}.py", f"{name}/__init__.py"} & TREES.keys()


def test_listing_the_methods_loads_no_torch():
    program = "import sys, seesaw; seesaw.methods(); print({'torch', 'lightgbm'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
