"""Made-up links whose truth is known: tastes, a family tree of relations, and conversations."""

import numpy as np
import polars as pl


def tastes(users=240, items=120, each=12, seed=0):
    """Each user picks from the items whose number leaves their own remainder by four."""
    rng = np.random.default_rng(seed)
    picks = [4 * rng.permutation(items // 4)[:each] + user % 4 for user in range(users)]
    return pl.DataFrame({"user": np.repeat(np.arange(users), each), "item": np.ravel(picks)})


def with_split(edges, seed=0):
    marks = np.random.default_rng(seed).choice(
        ["train", "val", "test"], len(edges), p=[0.7, 0.15, 0.15]
    )
    return edges.with_columns(split=marks)


def workplaces(people=150, seed=0):
    """A person works at a firm, lives in that firm's town, and speaks that town's tongue."""
    firms = np.random.default_rng(seed).integers(30, size=people)
    rows = [(f"firm{firm}", "based_in", f"town{firm % 10}") for firm in range(30)]
    for person, firm in enumerate(firms):
        ends = {
            "works_at": f"firm{firm}",
            "lives_in": f"town{firm % 10}",
            "speaks": f"tongue{firm % 5}",
        }
        rows += [(f"person{person}", relation, end) for relation, end in ends.items()]
    return pl.DataFrame(rows, ["source", "type", "target"], orient="row")


def kinds_of(edges):
    ids = pl.concat([edges["source"], edges["target"]]).unique().sort().rename("id")
    return ids.to_frame().with_columns(kind=ids.str.replace(r"\d+", ""))


def conversations(talks=400, people=150, seed=0):
    """Two people send each other a few messages in a row. Some first appear late."""
    rng, rows = np.random.default_rng(seed), []
    for talk in range(talks):
        pair = rng.permutation(people // 2 + people * talk // talks // 2)[:2]
        rows += [
            (*pair[:: (-1) ** turn], 70 * talk + 7 * turn) for turn in range(rng.integers(7, 12))
        ]
    return pl.DataFrame(np.array(rows), ["source", "target", "time"], orient="row").sort("time")


def journeys(users=300, steps=8, count=60):
    """A user goes from each item to the one seven further on."""
    starts = np.random.default_rng(0).integers(count, size=users)
    items = (starts[:, None] + 7 * np.arange(steps)) % count
    columns = np.repeat(range(users), steps), items.ravel(), np.tile(range(steps), users)
    return pl.DataFrame(dict(zip(("user", "item", "position"), columns, strict=True)))
