"""The small files on which the manual's examples run. All but the graph of Python are made up."""

import struct
from pathlib import Path

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.datasets.shop import shop_tables
from seesaw.data.datasets.stdlib import stdlib_tables
from seesaw.store.files import atomic, require_writable
from seesaw.store.outputs import not_ours

_TOPICS = ["asyncio", "email", "logging", "multiprocessing", "unittest", "xml"]
_GENRES = np.array(["comedy", "crime", "drama", "horror", "romance", "western"])
_PATTERNS = np.array(["stripes", "checks", "rings"])
_SIDE = 32  # of a photo, in pixels
_Tables = dict[str, pl.DataFrame]


def write_samples(folder: Path) -> list[str]:
    """Write the files and return their names, unless one of them is there with other content."""
    require_writable(folder)
    graph, log, films, facts, photos = np.random.default_rng(0).spawn(5)
    albums, files = _photos(photos)
    tables = _graph(graph) | _payments(log) | _films(films) | _facts(facts) | albums
    tables |= {f"shop/{name}": table for name, table in shop_tables().items()}
    for name, table in tables.items():
        files[f"{name}.csv"] = table.write_csv(datetime_format="%F %R").encode()
    for name, content in files.items():
        path = folder / name
        is_same = path.is_file() and path.read_bytes().splitlines() == content.splitlines()
        if (path.exists() or path.is_symlink()) and not is_same:
            raise not_ours(path)
    for name, content in files.items():
        with atomic(folder / name, is_durable=False) as partial:
            partial.write_bytes(content)
    return sorted(files)


def _graph(rng: np.random.Generator) -> _Tables:
    """Return some of Python's packages, with a tenth of the nodes arriving only next week."""
    edges, nodes = stdlib_tables()
    nodes = nodes.rename({"package": "topic"}).filter(pl.col("topic").is_in(_TOPICS))
    draw = pl.Series(rng.random(len(nodes)))
    is_new = draw < 0.1
    nodes = nodes.with_columns(pl.when((draw > 0.2) | (draw < 0.05)).then("topic"))

    def among(table: pl.DataFrame) -> pl.DataFrame:
        return edges.filter(pl.all_horizontal(pl.all().is_in(table["id"].to_list())))

    return {
        "edges": among(nodes.filter(~is_new)),
        "nodes": nodes.filter(~is_new),
        "next-week/edges": among(nodes),
        "next-week/nodes": nodes,
        "next-week/faulty-nodes": nodes.with_columns(pl.when(~is_new).then("docstring")),
    }


def _payments(rng: np.random.Generator, count: int = 6000, accounts: int = 300) -> _Tables:
    """Return a log in which thieves pay too much for their victims, to a briefly used account."""
    source, usual = rng.integers(accounts, size=count), rng.lognormal(3.5, 0.9, accounts)
    partners = rng.integers(1, accounts, (accounts, 4))[source, rng.integers(4, size=count)]
    is_fraud = rng.random(count) < 0.03
    steps = np.where(rng.random(count) < 0.8, partners, rng.integers(1, accounts, count))
    mule = rng.integers(accounts, size=count // 200 + 1)[np.arange(count) // 200]
    target = np.where(is_fraud & (mule != source), mule, (source + steps) % accounts)
    minutes = np.sort(rng.integers(90 * 1440, size=count)).astype("timedelta64[m]")
    log = {
        "source": [f"acct{account}" for account in source],
        "target": [f"acct{account}" for account in target],
        "time": np.datetime64("2025-01-01", "ms") + minutes,
        "amount": (usual[source] * rng.lognormal(1.0 * is_fraud, 0.5)).round(2),
        "channel": np.where(rng.random(count) < 0.25 + 0.3 * is_fraud, "wire", "card"),
        "fraud": [*np.where(is_fraud, "yes", "no")[:-100].tolist(), *[None] * 100],
    }
    return {"payments": pl.DataFrame(log)}


def _films(rng: np.random.Generator, users: int = 400, films: int = 150) -> _Tables:
    """Return ratings by users who mostly watch one genre, which also hints at their plan."""
    genre, taste = (rng.integers(len(_GENRES), size=size) for size in (films, users))
    is_liked = taste[:, None] == genre
    chance = rng.lognormal(0, 0.7, films) * np.where(is_liked, 0.3, 0.02)
    user, film = np.nonzero(rng.random(chance.shape) < chance)
    stars = rng.integers(1, 4, len(user)) + 2 * is_liked[user, film]
    plan = np.where(rng.random(users) < 0.15 + 0.7 * (taste % 2), "premium", "basic")
    age, year = rng.integers(18, 80, users), rng.integers(1960, 2025, films)
    return {
        "ratings": pl.DataFrame({"user": user + 1, "film": film + 1, "stars": stars}),
        "users": pl.DataFrame({"user": np.arange(users) + 1, "age": age, "plan": plan}),
        "films": pl.DataFrame(
            {"film": np.arange(films) + 1, "genre": _GENRES[genre], "year": year}
        ),
    }


def _facts(rng: np.random.Generator, people: int = 300, firms: int = 40) -> _Tables:
    """Return facts about people, who mostly live where they work. A tenth of them are missing."""
    facts = [(f"firm{firm}", "based_in", f"town{firm % 20}") for firm in range(firms)]
    facts += [(f"town{town}", "lies_in", f"country{town % 5}") for town in range(20)]
    for person, firm in enumerate(rng.integers(firms, size=people)):
        town = firm % 20 if rng.random() < 0.85 else rng.integers(20)
        own = {
            "works_at": f"firm{firm}",
            "lives_in": f"town{town}",
            "citizen_of": f"country{town % 5}",
        }
        facts += [(f"person{person}", *fact) for fact in own.items() if rng.random() < 0.9]
    table = pl.DataFrame(facts, ["source", "relation", "target"], orient="row")
    ids = pl.concat([table["source"], table["target"]]).unique(maintain_order=True)
    things = pl.DataFrame({"id": ids, "kind": ids.str.strip_chars_end("0123456789")})
    return {"facts": table, "things": things}


def _photos(rng: np.random.Generator, count: int = 150) -> tuple[_Tables, dict[str, bytes]]:
    """Return a table of noisy patterns, in albums that mostly hold one of them, and the images."""
    album, files = np.arange(count) // 5, {}
    pattern = np.where(rng.random(count) < 0.8, album % 3, rng.integers(3, size=count))
    for photo, own in enumerate(pattern):
        x, y = (np.indices((_SIDE, _SIDE)) - rng.uniform(8, 24, (2, 1, 1))) * rng.uniform(0.5, 1.2)
        wave = (np.sin(x), np.sin(x) * np.sin(y), np.sin(np.hypot(x, y)))[own]
        pixels = wave[..., None] * rng.uniform(20, 80, 3) + rng.normal(128, 30, (_SIDE, _SIDE, 3))
        files[f"photos/{photo}.bmp"] = _bitmap(pixels.clip(0, 255).astype(np.uint8))
    table = {"id": range(count), "file": list(files), "album": album, "pattern": _PATTERNS[pattern]}
    return {"photos": pl.DataFrame(table)}, files


def _bitmap(pixels: Array) -> bytes:
    """Return a BMP file, which takes no image library to write."""
    header = (54 + pixels.size, 54, 40, _SIDE, _SIDE, 1, 24)
    return b"BM" + struct.pack("<I4xIIiiHH24x", *header) + pixels.tobytes()
