"""The manual: its examples run, its links lead somewhere, and its generated pages are current."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest
import typer
from planted_datasets import payments
from planted_links import tastes, workplaces

from docs import generate
from reproduction import page as reproduction
from seesaw.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def parse(arguments):
    """Raises if the command line would not take them."""
    name, *rest = arguments
    typer.main.get_command(app).commands[name].make_context(name, rest)


@each_page
def test_examples(page, run, files, monkeypatch):
    """A command that needs more than two small tables with a topic, or a log, is only parsed."""
    monkeypatch.setattr(
        "seesaw.automl.portfolio.to_try",
        lambda *_: (("graph-linear", "history-linear", "popularity"), ("gcn:dim=4:epochs=4",)),
    )
    pl.read_csv("nodes.csv").rename({"label": "topic"}).with_columns(
        size=pl.int_range(300) % 9
    ).write_csv("nodes.csv")
    payments(300).write_csv("payments.csv")
    tastes().with_columns(stars=3).write_csv("ratings.csv")
    pl.DataFrame({"item": range(120), "year": range(1900, 2020)}).write_csv("films.csv")
    workplaces().write_csv("facts.csv")
    runnable = {"edges.csv", "payments.csv", "ratings.csv", "facts.csv", "predict"}
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("seesaw "):
            parse(arguments := shlex.split(line, comments=True)[1:])
            if runnable & {*arguments} and not {"genre", "shop"} & {*arguments}:
                assert run(*arguments)[0] == 0, line
    exec("".join(blocks(page, "python")), {})


@each_page
def test_links(page):
    for target, anchor in re.findall(
        r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text(encoding="utf-8")
    ):
        assert (page.parent / target).exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", (page.parent / target).read_text(encoding="utf-8"))
            assert anchor in [title.lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize("maker", [generate, reproduction], ids=["methods", "reproduction"])
def test_a_generated_page_is_current(maker):
    assert maker.PAGE.read_text(encoding="utf-8") == maker.render()
