"""Figures as SVG and PNG."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from seesaw.errors import first_line
from seesaw.report.charts import HOVER, Figure
from seesaw.report.renderer import Renderer

Part = TypeVar("Part")

_DESCRIBED = re.compile(f'<path aria-label="{HOVER}([^"<>]*)" ([^<>]*)/>')


@dataclass(frozen=True)
class Drawings:
    """By the figures' names. Any that could not be drawn are absent."""

    svg: dict[str, str]
    png: dict[str, bytes]
    failure: str


def draw(figures: list[Figure], renderer: Renderer, *, with_png: bool) -> Drawings:
    found, failure = renderer.render([each.specification() for each in figures], with_png=with_png)
    drawn = {figure.name: own for figure, own in zip(figures, found, strict=False)}
    return Drawings(
        # A title is shown on hover, with no script.
        {
            name: _DESCRIBED.sub(r"<path \2><title>\1</title></path>", svg)
            for name, (svg, _) in drawn.items()
        },
        {name: png for name, (_, png) in drawn.items()},
        failure,
    )


def drawn_or_excused(
    make: Callable[[], list[Part]], renderer: Renderer | None = None, *, with_png: bool = False
) -> tuple[list[Part | Figure], Drawings]:
    """Make a page's sections and draw its figures. If that fails, one section says why."""
    try:
        with renderer or Renderer() as started:
            parts = make()
            figures: list[Figure] = [part for part in parts if isinstance(part, Figure)]
            return list(parts), draw(figures, started, with_png=with_png)
    except Exception as error:  # a finished run must not be lost for want of its charts
        return [Figure("charts", "Charts", "", None)], Drawings({}, {}, first_line(error))
