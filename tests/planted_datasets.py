"""Generated graphs with types, edge columns and times, whose truths are planted."""

import numpy as np
import polars as pl

from seesaw.method.catalogue import resolve

# Short schedules, by method. Any other runs as it is.
BRIEF = {
    "history-trees": ":rounds=20:min_leaf=5",
    "path-trees": ":rounds=20",
    **dict.fromkeys(("history-mlp", "temporal-gnn"), ":dim=8:max_updates=6:check_every=3"),
    **dict.fromkeys(("path-mlp", "rgcn", "sage", "mlp", "walk-gcn"), ":dim=8:max_updates=4"),
    **dict.fromkeys(("deepwalk", "metapath2vec"), ":dim=16:walks=2:length=10"),
    "fastrp": ":dim=8",
}


def brief(*names):
    """Return the methods with settings under which they train quickly."""

    def settings(name):
        return ":dim=8:max_updates=15" * ("max_updates" in resolve(name).setting_names)

    return [name + BRIEF.get(name, settings(name)) for name in names]


def payments(count=1200, accounts=60, seed=0):
    """Fraud is likelier towards a few accounts, and for large amounts. Some times are equal."""
    rng = np.random.default_rng(seed)
    # Accounts keep arriving, so that later events have ends which earlier ones lack.
    ends = (rng.random((2, count)) * np.linspace(10, accounts, count)).astype(int)
    amounts = rng.normal(0, 100, count).round(2)
    chance = 0.05 + 0.75 * (ends[1] % 4 == 0) + 0.15 * (amounts > 100)
    return pl.DataFrame(
        {
            "source": [f"a{node}" for node in ends[0]],
            "target": [f"a{node}" for node in ends[1]],
            "time": 1_600_000_000 + 3600 * np.sort(rng.integers(count // 2, size=count)),
            "amount": amounts,
            "channel": rng.choice(["card", "wire"], count),
            "fraud": np.where(rng.random(count) < chance, "yes", "no"),
        }
    )


def papers(count=500, seed=0):
    """A paper cites four older ones, mostly of its own topic, and has a noisy hint of that."""
    rng = np.random.default_rng(seed)
    topics, days = rng.integers(2, size=count), np.arange(count) // 3
    pairs = [
        (paper, older)
        for paper in range(10, count)
        for older in rng.choice(
            np.flatnonzero((topics[:paper] == topics[paper]) | (rng.random(paper) < 0.1)), 4
        )
    ]
    edges = pl.DataFrame(np.array(pairs), ["source", "target"], orient="row")
    hints = topics + rng.normal(0, 3, count)
    table = {"id": range(count), "day": days, "hint": hints, "topic": np.array(["a", "b"])[topics]}
    return edges, pl.DataFrame(table)


def shop(users=240, items=40, seed=0):
    """A user likes items of their own class and returns the others, so only the type tells which.

    Users and items share their numbers, and each kind has its own columns.
    """
    rng = np.random.default_rng(seed)
    taste, user = rng.integers(2, size=users), np.repeat(np.arange(users), 3)

    def to_items(classes):
        return pl.DataFrame(
            {"user": user, "item": 2 * rng.integers(items // 2, size=len(user)) + classes[user]}
        )

    names = np.array(["plain", "fancy"])
    nodes = {
        "user": pl.DataFrame(
            {"id": range(users), "age": rng.integers(18, 80, users), "taste": names[taste]}
        ),
        "item": pl.DataFrame({"id": range(items), "style": names[np.arange(items) % 2]}),
    }
    edges = {
        ("user", "likes", "item"): to_items(taste),
        ("user", "returns", "item"): to_items(1 - taste),
    }
    return edges, nodes
