"""A folder with a file of edges for each part of the split, as knowledge graphs are published."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from seesaw.data.columns import SPLIT_WORDS, as_text
from seesaw.data.io.ends import choose_ends, has_header
from seesaw.data.io.files import File, files_in
from seesaw.data.io.formats.detect import open_source
from seesaw.data.io.formats.source import Source
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.table import stem_of


def split_files(folder: object) -> list[tuple[str, Path]]:
    """Return the part and the path of each such file, if the folder has training and others."""
    named = ((stem_of(path.name).lower(), path) for path in files_in(folder, "*"))
    found = [
        (SPLIT_WORDS[stem], path) for stem, path in named if stem in SPLIT_WORDS and path.is_file()
    ]
    parts = [part for part, _ in found]
    is_split = "train" in parts and 1 < len(parts) == len(set(parts))
    return sorted(found, key=lambda each: each[0] != "train") if is_split else []


def from_split_files(
    files: list[tuple[str, Path]], options: ReadOptions
) -> tuple[list[Source], ReadOptions]:
    """Return each file with its part as a column, and options that read that and the relation."""
    sources = [open_source(File.open(path, options.encoding), options.format) for _, path in files]
    is_headed = sources[0].edges.is_text and has_header(sources[0].edges, None)
    tables = [own.edges.with_header() if is_headed else own.edges for own in sources]
    first, names = tables[0], {}
    if first.frame.width == 3 and not (options.edge_type or options.weight or options.edge_time):
        ends = choose_ends(first, options.source, options.target, None)
        (other,) = (name for name in first.frame.columns if name not in ends)
        cells = as_text(first.frame[other])
        # Numbers are a relation only in the middle, as a third column may be a weight or a time.
        if other == first.frame.columns[1] or not cells.cast(pl.Float64, strict=False).count():
            names = dict(zip((*ends, other), ("source", "target", "relation"), strict=True))
            names = names if first.is_text else {}
            options = replace(options, edge_type=names.get(other, other))
    for place, ((part, _), table) in enumerate(zip(files, tables, strict=True)):
        frame = table.frame.rename(names, strict=False).with_columns(split=pl.lit(part))
        sources[place] = replace(sources[place], edges=replace(table, frame=frame, is_text=False))
    return sources, replace(options, edge_split="split")
