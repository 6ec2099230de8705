"""Kinds of nodes: which kind each row of a node table is, and which each end of an edge."""

import re
from dataclasses import dataclass, replace

import polars as pl

from seesaw.data.columns import as_text
from seesaw.data.io import keys
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.roles import infer
from seesaw.data.io.table import INDEX, RawTable, stem_of
from seesaw.data.io.typed.edge_lists import EdgeList, found
from seesaw.errors import a_few

_ENDS = "source", "target"
_NEARLY_ALL = 0.9  # of a column's ids, for it to be of one kind


@dataclass(frozen=True)
class NodeList:
    table: RawTable  # without its ids and its kinds
    key: str  # the name that the column of ids had
    ids: pl.Series
    kinds: pl.Series


def read_node_list(
    table: RawTable, kind: str | None, edges: list[EdgeList], options: ReadOptions
) -> NodeList:
    """Read a table whose rows are of the kinds in its column, or else of `kind`.

    Without either, they are of one side of a bipartite graph, or of the kind that the file names.
    """
    linked = pl.concat(each.records.numbered.ids for each in edges).unique(maintain_order=True)
    ends = [name for each in edges for name in each.end_names]
    table = table.below_banner(lambda row: keys.names_an_id(row, linked))
    is_named = {options.id, options.node_type, *ends} & {*table.names}
    if table.is_text and (is_named or keys.has_header(table, linked)):
        table = table.with_header()
    if not table.frame.height:
        raise table.error("{file} has no nodes. Give it a row for each node.")
    named = (found(table, name) for name in (options.id, options.like.id, "id"))
    shared = [name for name in table.frame.columns if name in ends]
    key = next((c.name for c in named if c is not None), None)
    key = key or keys.choose_key(table, linked, shared[0] if len(shared) == 1 else None)
    ids, column = keys.spelled_like(table.ids(key), linked), found(table, options.node_type)
    if column is not None:
        kinds = as_text(column).fill_null("")
    else:
        if kind is None and options.is_bipartite:
            kind = _side_of(table, key, ids, edges[0], options)
        kind = kind or stem_of(table.name)
        kinds = pl.repeat(kind, len(ids), dtype=pl.String, eager=True)
    frame = table.frame.drop(key, INDEX, *[column.name] if column is not None else [], strict=False)
    if options.is_bipartite:  # an id may already have its side before it
        ids = pl.select(pl.lit(ids).str.strip_prefix(kinds + ":")).to_series()
    return NodeList(replace(table, frame=frame, is_text=False), key, ids, kinds)


def side_names(edges: EdgeList, options: ReadOptions) -> tuple[str, ...]:
    return options.like.sides or tuple(edges.end_names)


def _side_of(
    table: RawTable, key: str, ids: pl.Series, edges: EdgeList, options: ReadOptions
) -> str:
    names, words = side_names(edges, options), {_plain(key), _plain(stem_of(table.name))}
    fitting = [name for name in names if _plain(name) in words or ids[0].startswith(f"{name}:")]
    if len(fitting) != 1:
        sides = zip(names, (edges.ids(side).unique() for side in (0, 1)), strict=True)
        fitting = [name for name, side in sides if 2 * keys.matches(ids, side) > len(side)]
    if len(fitting) != 1:
        raise table.error(
            "It is not clear whether {file} lists the side {sides[0]!r} or {sides[1]!r}. Give its "
            "column of ids the name of that side.",
            sides=names,
        )
    return fitting[0]


def kinds_of_ends(
    edges: EdgeList, side: int, listed: pl.DataFrame, keys: dict[str, str]
) -> pl.Series:
    """Return the kind of each source or target, or "" where it has none.

    `listed` has the `kind` and `id` of each listed node, and `keys` the kind that each name of a
    column of ids belongs to.
    """
    kinds = listed["kind"].unique(maintain_order=True).to_list()
    ends = pl.DataFrame({"type": edges.types, "id": edges.ids(side)})
    stated = pl.repeat(None, len(ends), dtype=pl.String, eager=True)
    if (written := edges.kinds[side]) is not None:
        names = written.drop_nulls().unique()
        stated = written.replace(names, [_named(name, kinds) or name for name in names])
    open_ends, chosen = ends.filter(stated.is_null()).unique(maintain_order=True), []
    if open_ends.is_empty():
        return stated
    column, are_distinct = edges.end_names[side], listed["id"].is_unique().all()
    by_name = keys.get(column) or (None if column in _ENDS else _named(column, kinds))
    for (name,), group in open_ends.group_by("type", maintain_order=True):
        own = group.join(listed, on="id")
        counts = dict(own["kind"].value_counts().rows())
        likely = [k for k, count in counts.items() if count >= _NEARLY_ALL * own["id"].n_unique()]
        kind = (
            by_name or _in_type(str(name), side, kinds) or (likely[0] if len(likely) == 1 else "")
        )
        # Where no kinds share ids, an id tells its kind, whichever way round an edge is written.
        if (are_distinct and not by_name) or (not kind and own["id"].is_unique().all()):
            chosen.append(group.join(listed, on="id", how="left").fill_null(kind))
        elif kind:
            chosen.append(group.with_columns(kind=pl.lit(kind)))
        else:
            raise edges.table.error(
                "The ids in column {column!r} of {file} could be of the kinds {kinds}, which share "
                "ids. Name that column after its kind, or add a column {side}_type that holds it.",
                column=column,
                kinds=a_few(sorted(likely or counts)),
                side=_ENDS[side],
            )
    joined = ends.join(pl.concat(chosen), on=["type", "id"], how="left", maintain_order="left")
    return stated.fill_null(joined["kind"])


def _plain(name: str) -> str:
    """Reduce `userId`, `user_id`, `user2` and `Users` to one word."""
    return re.sub(r"[\W_]|(?<=..)(id)?[12]?$", "", name.lower()).removesuffix("s")


def _named(word: str, kinds: list[str]) -> str | None:
    alike = [kind for kind in kinds if kind and _plain(kind) == _plain(word)]
    return word if word in kinds else alike[0] if len(alike) == 1 else None


def _in_type(name: str, side: int, kinds: list[str]) -> str | None:
    """Find an end's kind in a type such as `author-paper` or `user_rates_movie`."""
    words = re.findall(r"[^\W_]+", name)
    both = [_named(word, kinds) for word in (words[0], words[-1])] if words[1:] else [None]
    return both[side] if all(both) else None


def stacked(
    lists: list[NodeList], ids: list[pl.Series], options: ReadOptions, name: str
) -> RawTable:
    """Return one table of all kinds, with the columns `id` and `name`, which holds the kind.

    Columns of one name become one, unless they hold different sorts of value. Then each is named
    after its kind, as in `movie.code`.
    """
    roles: dict[str, set[str]] = {}
    for each in lists:
        for column in each.table.frame if lists[1:] else ():
            quiet = replace(each.table, notes=[])
            roles.setdefault(column.name, set()).add(infer(column, quiet).role)
    frames = []
    for each, own in zip(lists, ids, strict=True):
        names = {c: f"{each.kinds[0]}.{c}" for c in each.table.frame.columns}
        known, fixed = options.like.columns, (options.node_time, options.split)
        renamed = {
            old: new
            for old, new in names.items()
            if new in known
            or old == "id"
            or (len(roles.get(old, set()) - {"ignored"}) > 1 and old not in (*known, *fixed))
        }
        columns = each.table.frame.rename(renamed).get_columns()
        frames.append(pl.DataFrame([own.alias("id"), each.kinds.alias(name), *columns]))
    home = max((each.table for each in lists), key=lambda table: table.separator not in ("", ","))
    files = " and ".join(dict.fromkeys(each.table.name for each in lists))
    frame = one_below_another(frames)
    notes = [note for each in lists for note in each.table.notes]
    table = replace(home, name=files, frame=frame, notes=notes)
    return replace(table, place=lambda row: f"row {row + 1}") if lists[1:] else table


def one_below_another(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Join tables by the names of their columns. One that differs in its type becomes text."""
    types: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for name, kind in frame.schema.items():
            types.setdefault(name, set()).add(kind)
    mixed = {name for name, found in types.items() if len(found) > 1}

    def plain(column: pl.Series) -> pl.Series:
        if column.name not in mixed:
            return column
        return (
            column.cast(pl.List(pl.String)).list.join("|")
            if column.dtype.is_nested()
            else as_text(column)
        )

    return pl.concat((pl.DataFrame(list(map(plain, frame))) for frame in frames), how="diagonal")
