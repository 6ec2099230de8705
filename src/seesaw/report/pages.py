"""HTML pages: one file each, with nothing to fetch. All text is escaped."""

import base64
import hashlib
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from seesaw.report.tables import TextTable

_TEMPLATES = Environment(
    loader=PackageLoader("seesaw.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **content: Any) -> str:
    return _TEMPLATES.get_template(template).render(content)


def render_page(**content: Any) -> str:
    # By its hash, the page may run this script and no other.
    script = render("tables.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return render("page.html", **content, script=script, script_hash=digest)


def render_cell(sentences: list[str], table: TextTable, details: Sequence[str] = ()) -> str:
    """Return the HTML that a notebook shows."""
    return render("cell.html", sentences=sentences, table=table, details=details)
