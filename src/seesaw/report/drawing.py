"""Figures as SVG and PNG.

The renderer runs in a process of its own. It aborts where it can't go on, as under `ulimit -v`,
and that must not take a finished run with it.
"""

import json
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from seesaw.errors import first_line
from seesaw.report.charts import HOVER, Figure

Part = TypeVar("Part")

_RENDERER = """
import json, sys, vl_convert
vl_convert.vegalite_to_svg({"mark": "text"}, allowed_base_urls=[])  # starts up while it waits
specifications, with_png = json.load(sys.stdin)
for specification in specifications:
    svg = vl_convert.vegalite_to_svg(specification, allowed_base_urls=[])
    png = vl_convert.svg_to_png(svg, scale=2) if with_png else b""
    print(json.dumps([svg, png.hex()]), flush=True)
"""
_DESCRIBED = re.compile(f'<path aria-label="{HOVER}([^"<>]*)" ([^<>]*)/>')


@dataclass(frozen=True)
class Drawings:
    """By the figures' names. Any that could not be drawn are absent."""

    svg: dict[str, str]
    png: dict[str, bytes]
    failure: str


def draw(figures: list[Figure], renderer: "subprocess.Popen[bytes]", *, with_png: bool) -> Drawings:
    request = json.dumps([[figure.specification() for figure in figures], with_png]).encode()
    output, errors = renderer.communicate(request)
    lines = output.split(b"\n")[:-1]
    drawn = {figure.name: json.loads(line) for figure, line in zip(figures, lines, strict=False)}
    said = (line.strip("# ") for line in errors.decode(errors="replace").splitlines())
    return Drawings(
        # A title is shown on hover, with no script.
        {
            name: _DESCRIBED.sub(r"<path \2><title>\1</title></path>", svg)
            for name, (svg, _) in drawn.items()
        },
        {name: bytes.fromhex(png) for name, (_, png) in drawn.items()},
        next(filter(None, said), f"exit status {renderer.returncode}"),
    )


def drawn_or_excused(
    make: Callable[[], list[Part]], *, with_png: bool = False
) -> tuple[list[Part | Figure], Drawings]:
    """Make a page's sections and draw its figures. If that fails, one section says why."""
    try:
        command, pipe = [sys.executable, "-P", "-c", _RENDERER], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as renderer:
            parts = make()
            figures: list[Figure] = [part for part in parts if isinstance(part, Figure)]
            return list(parts), draw(figures, renderer, with_png=with_png)
    except Exception as error:  # a finished run must not be lost for want of its charts
        return [Figure("charts", "Charts", "", None)], Drawings({}, {}, first_line(error))
