"""The process that turns charts into SVG and PNG.

It aborts where it can't go on, as under `ulimit -v`, and that must not take a finished run with it.
"""

import json
import subprocess
import sys
from typing import Any, Self

_PROGRAM = """
import json, sys, vl_convert
vl_convert.vegalite_to_svg({"mark": "text"}, allowed_base_urls=[])  # starts up while it waits
specifications, with_png = json.load(sys.stdin)
for specification in specifications:
    svg = vl_convert.vegalite_to_svg(specification, allowed_base_urls=[])
    png = vl_convert.svg_to_png(svg, scale=2) if with_png else b""
    print(json.dumps([svg, png.hex()]), flush=True)
"""


class Renderer:
    """It takes a second to start, so make it well before its one use."""

    def __init__(self) -> None:
        command, pipe = [sys.executable, "-P", "-c", _PROGRAM], subprocess.PIPE
        self._process: subprocess.Popen[bytes] | OSError
        try:
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        except OSError as error:
            self._process = error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not isinstance(self._process, OSError):
            with self._process as process:
                process.kill()

    def render(self, charts: list[Any], *, with_png: bool) -> tuple[list[tuple[str, bytes]], str]:
        """Return the SVG and the PNG of as many charts as it could draw, and why it stopped."""
        if isinstance(self._process, OSError):
            raise self._process
        output, errors = self._process.communicate(json.dumps([charts, with_png]).encode())
        drawn = map(json.loads, output.split(b"\n")[:-1])
        said = (line.strip("# ") for line in errors.decode(errors="replace").splitlines())
        failure = next(filter(None, said), f"exit status {self._process.returncode}")
        return [(svg, bytes.fromhex(png)) for svg, png in drawn], failure
