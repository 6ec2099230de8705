"""A small made-up shop, in which customers who complain tend to leave."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seesaw.store.files import write_text
from seesaw.store.outputs import not_ours

QUESTION = {"forecast": "count(orders) = 0", "entity": "customers", "horizon": "28d"}
_DAYS = 420
_AISLES = ("coffee", "tea", "snacks", "baking", "household")
_MESSAGES = (
    (
        "Where can I find the invoice for my last order?",
        "Thank you, the parcel came early and all was well.",
    ),
    (
        "The parcel came late again and the box was broken.",
        "I was charged twice and nobody answers my refund request.",
    ),
)


def shop_tables(customers: int = 800, seed: int = 0) -> dict[str, pl.DataFrame]:
    """Return the tables by name. An order's items have no time of their own."""
    rng, start = np.random.default_rng(seed), np.datetime64("2024-01-01T00:00:00", "ms")
    joined, is_member = rng.integers(-200, _DAYS - 60, customers), rng.random(customers) < 0.3
    rates, is_active = rng.gamma(3, 0.02, customers) * (1 + is_member), np.ones(customers, bool)
    orders, tickets = [], []
    for day in range(_DAYS):
        buyers = np.flatnonzero(is_active & (joined < day) & (rng.random(customers) < rates))
        writers = buyers[rng.random(len(buyers)) < 0.1]
        is_angry = rng.random(len(writers)) < 0.5
        is_active[writers[is_angry & (rng.random(len(writers)) < 0.7)]] = False
        is_active &= rng.random(customers) > 0.0005
        orders += [(buyer, day + rng.uniform(0.3, 0.6)) for buyer in buyers]
        tickets += [
            (w, day + 0.9, _MESSAGES[int(a)][rng.integers(2)])
            for w, a in zip(writers, is_angry, strict=True)
        ]

    def dated(days: object) -> pl.Series:
        return pl.Series(
            start + (np.round(np.asarray(days) * 1440) * 60_000).astype("timedelta64[ms]")
        )

    buyers, days = map(np.array, zip(*orders, strict=True))
    writers, written, messages = map(np.array, zip(*tickets, strict=True))
    lines = np.repeat(np.arange(len(orders)), rng.integers(1, 4, len(orders)))
    products, prices = rng.integers(60, size=len(lines)), rng.lognormal(1.8, 0.5, 60).round(2)
    columns: dict[str, Any] = {
        "customers": {
            "customer_id": np.arange(customers) + 1,
            "joined": dated(joined).dt.date(),
            "plan": np.where(is_member, "member", "guest"),
            "region": rng.choice(["north", "south", "east", "west"], customers),
        },
        "products": {"product_id": np.arange(60) + 1, "aisle": _AISLES * 12, "price": prices},
        "orders": {
            "order_id": np.arange(len(orders)) + 1,
            "customer_id": buyers + 1,
            "ordered_at": dated(days),
        },
        "order_items": {
            "order_id": lines + 1,
            "product_id": products + 1,
            "amount": (prices[products] * rng.integers(1, 4, len(lines))).round(2),
        },
        "tickets": {"customer_id": writers + 1, "opened_at": dated(written), "message": messages},
    }
    return {name: pl.DataFrame(own) for name, own in columns.items()}


def write_shop(folder: Path) -> Path:
    """Write the tables as CSV in `folder`, unless a file of the same name holds something else."""
    texts = {
        folder / f"{name}.csv": frame.write_csv(datetime_format="%F %R")
        for name, frame in shop_tables().items()
    }
    for path, text in texts.items():
        if path.exists() and path.read_bytes().splitlines() != text.encode().splitlines():
            raise not_ours(path)
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        write_text(path, text)
    return folder
