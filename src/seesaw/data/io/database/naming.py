"""The tables and columns that a user names, in whatever letter case."""

from collections.abc import Collection, Iterable, Mapping

from seesaw.errors import unknown


def named(name: str, known: list[str], kind: str, where: str = "") -> str:
    """Return the one of `known` that has this name."""
    name = name.strip().strip("\"'`")
    alike = [each for each in known if each == name] or [
        each for each in known if each.casefold() == name.casefold()
    ]
    if len(alike) != 1:
        raise unknown(kind, name, known, where)
    return alike[0]


def columns_named(
    names: Iterable[str], tables: Mapping[str, Collection[str]]
) -> set[tuple[str, str | None]]:
    """Return the table and the column of each name, with None for a whole table.

    A name is TABLE or TABLE.COLUMN. A column's name alone stands for it in every table that has it.
    """
    known: dict[str, list[tuple[str, str | None]]] = {}
    for table, columns in tables.items():
        for column in columns:
            known[f"{table}.{column}"] = [(table, column)]
            known.setdefault(column, []).append((table, column))
    # A column of ids gives its name to a table that has no columns, and is what people mean.
    known |= {table: [(table, None)] for table, own in tables.items() if own or table not in known}
    return {each for name in names for each in known[named(name, list(known), "table or column")]}
