"""Write docs/reproduction.md from the stored results: python -m reproduction.page"""

from pathlib import Path

from jinja2 import StrictUndefined, Template

from reproduction import paper, tables

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "reproduction.md"


def render() -> str:
    source = (HERE / "page.md.jinja").read_text(encoding="utf-8")
    template = Template(source, undefined=StrictUndefined, keep_trailing_newline=True)
    return template.render(tables=tables, paper=paper)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
