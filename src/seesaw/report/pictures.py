"""Writing a picture that stands by itself, and never over a file of the user's."""

import re
import zlib
from pathlib import Path

from seesaw.data.io.writers import check_output
from seesaw.store.files import atomic, write_text
from seesaw.store.outputs import write_receipt

MARK = "Seesaw: "  # with which the title starts
NOT_XML = "[\x00-\x1f\ufffe\uffff]"
_ENDINGS = (".html", ".png", ".svg")


def check_picture_path(path: Path) -> None:
    """Check that a picture can be written there, and would replace no file but an earlier one."""
    check_output(path, _ENDINGS)


def write_picture(path: Path, picture: str, name: str) -> None:
    """Write a page or an SVG as it is, or the SVG as PNG if the path says so."""
    picture = re.sub(NOT_XML, " ", picture)
    if path.suffix.lower() == ".png":
        import vl_convert

        with atomic(path) as partial:
            partial.write_bytes(_titled(vl_convert.svg_to_png(picture, scale=1.5), MARK + name))
    else:
        write_text(path, picture)
    write_receipt(path)


def _titled(png: bytes, title: str) -> bytes:
    """Add a text chunk after the header, which ends at byte 33."""
    chunk = b"tEXtTitle\0" + title.encode("latin-1", "replace")
    framed = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    return png[:33] + framed + png[33:]
