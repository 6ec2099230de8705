"""The manual: its examples run, its links lead somewhere, and its generated pages are current.

Each page runs from top to bottom in a folder of the sample files: the `seesaw` and `head` lines of
its `sh` blocks, and its `python` blocks. A comment on the line above a block changes that:

    <!-- not run: REASON -->    its commands are only parsed
    <!-- fails -->              they must end with status 2

A `text` block is the output of the commands before it. Scores vary, so what is held to the real
output is the header of each file that `head` shows, and the lines that start with Wrote or Error.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from docs import api, generate
from reproduction import page as reproduction
from seesaw.cli.main import app
from seesaw.data.datasets.benchmarks import BENCHMARKS
from seesaw.data.datasets.samples import write_samples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
BLOCK = re.compile(r"(?ms)^(?:<!-- ([^\n]*) -->\n)?```(\w+)\n(.*?)^```")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    write_samples(folder := tmp_path_factory.mktemp("samples"))
    return folder


def parse(arguments):
    """Raises if the command line would not take them."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        name, *arguments = arguments
        command = command.commands[name]
    command.make_context(name, arguments)


def without_numbers(text):
    return re.sub(r"\d[\d,.]*", "0", " ".join(text.split()))


class Reader:
    """Follows a page, with tiny models in place of those that would be downloaded."""

    def __init__(self, run, request):
        self.run, self.request = run, request
        self.printed, self.headers, self.is_skipped = "", [], False

    def sh(self, text, mark):
        self.is_skipped = mark.startswith("not run")
        for line in text.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program == "head":
                self.headers += Path(arguments[-1]).read_text(encoding="utf-8").splitlines()[:1]
            elif program == "seesaw":
                parse(arguments)
                if not self.is_skipped and not {*BENCHMARKS} & {*arguments}:
                    status, out, err = self.run(*map(self.stand_in, arguments))
                    assert status == (2 if mark == "fails" else 0), f"{line}\n{err}"
                    self.printed += out + err

    def stand_in(self, argument):
        fixture = {"minilm": "text_model", "resnet18": "image_model"}.get(argument)
        return self.request.getfixturevalue(fixture) if fixture else argument

    def text(self, text):
        assert {*self.headers} <= {*text.splitlines()}
        for line in [] if self.is_skipped else re.findall(r"(?m)^(?:Wrote|Error).*", text):
            assert without_numbers(line) in without_numbers(self.printed)
        self.printed, self.headers = "", []


@each_page
def test_examples(page, run, samples, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "samples"))
    monkeypatch.setattr(
        "seesaw.automl.portfolio.to_try",
        lambda *_: (("graph-linear", "history-linear", "popularity", "table-linear"), ()),
    )
    # Tuning would fill each example's `--time`.
    monkeypatch.setattr("seesaw.automl.search.Search._next_tuner", lambda *_: None)
    reader, names = Reader(run, request), {}
    for mark, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "sh":
            reader.sh(text, mark)
        elif language == "text":
            reader.text(text)
        elif language == "python":
            exec(text, names)


@each_page
def test_links(page):
    links = re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8"))
    for target, anchor in links:
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("maker", [api, generate, reproduction], ids=lambda m: m.PAGE.stem)
def test_a_generated_page_is_current(maker):
    assert maker.PAGE.read_text(encoding="utf-8") == maker.render()


def test_the_samples_replace_only_themselves(run, samples, tmp_path):
    (tmp_path / "ratings.csv").write_text("mine")
    status, _, err = run("build", "samples", "-o", tmp_path)
    assert status == 2
    assert "ratings.csv" in err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert run("build", "samples", "-o", samples)[0] == 0
