"""HTML pages: one file each, with nothing to fetch. All text is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("seesaw.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(**content: Any) -> str:
    return _TEMPLATES.get_template("page.html").render(content)
