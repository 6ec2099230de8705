"""A map of every node: a page to zoom, search and hover over, or a picture."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.numerals import written
from seesaw.report.charts import PALETTE
from seesaw.report.pages import render
from seesaw.report.pictures import MARK, write_picture
from seesaw.store.files import write_text
from seesaw.store.outputs import write_receipt

# After the report's own colours come Paul Tol's, which also stay distinct under colour blindness.
_COLOURS = [*PALETTE[:7], PALETTE[8], "#332288", "#44AA99", "#999933", "#AA4499"]
_SHADES = ["#440154", "#3b528b", "#21918c", "#5ec962", "#e3d51a"]  # viridis
_GREY, _SIDE = "#c4c8ce", 1000


def write_map(
    path: Path, name: str, caption: str, ids: list[str], places: Array, groups: pl.Series
) -> None:
    """Write the nodes at their places, coloured by `groups`: names, or numbers from low to high."""
    low, high = np.quantile(places, [0.001, 0.999], axis=0)
    places = (0.5 + 0.9 * (places - (low + high) / 2) / max((high - low).max(), 1e-9)).clip(
        0.01, 0.99
    )
    legend, codes = _legend(groups)
    words = {"title": MARK + name, "caption": caption, "legend": legend}
    if path.suffix.lower() == ".html":
        x, y = (1e5 * places).round().astype(int).T.tolist()
        values = groups.cast(pl.String).fill_null("").to_list()
        nodes = {"ids": ids, "x": x, "y": y, "codes": codes.tolist(), "values": values}
        write_text(path, render("map.html", **words, nodes=nodes))
        write_receipt(path)
        return
    dots = [
        "".join(f"M{x:.1f} {y:.1f}h0" for x, y in _SIDE * places[codes == code])
        for code in range(len(legend))
    ]
    width = float(np.clip(330 / len(ids) ** 0.5, 1.5, 14))
    write_picture(path, render("map.svg", **words, dots=dots, width=width), name)


def _legend(groups: pl.Series) -> tuple[list[tuple[str, str]], Array]:
    """Return the name and colour of each entry, the grey one last, and each node's entry."""
    if groups.dtype.is_float() and groups.count():
        values = groups.to_numpy()
        cuts = np.unique(
            np.nanquantile(values, np.linspace(0, 1, len(_SHADES) + 1), method="nearest")
        )
        names = [f"{written(a)} to {written(b)}" for a, b in pairwise(cuts)] or [written(cuts[0])]
        codes = np.where(np.isnan(values), len(names), cuts[1:-1].searchsorted(values, "right"))
        colours, rest = _SHADES, "blank"
    else:
        sizes = (
            groups.drop_nulls()
            .alias("name")
            .value_counts()
            .sort("count", "name", descending=[True, False])
        )
        names = sizes["name"][: len(_COLOURS)].to_list()
        codes = groups.replace_strict(names, range(len(names)), default=len(names)).to_numpy()
        colours, rest = _COLOURS, "blank" if len(names) == len(sizes) else "the others"
    return [
        *zip(names, colours, strict=False),
        *[(rest, _GREY)] * bool(codes.max() == len(names)),
    ], codes
