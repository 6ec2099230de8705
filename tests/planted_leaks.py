"""Random databases whose labels are coin flips, with one way in which the future gives them away.

Every entity has events at one steady rate, so nothing that is known at a cutoff says whether it
will have one in the next window.
"""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

DAY, DAYS = 86400, 300
START = datetime(2024, 1, 1)
NAMES = [
    ("customers", "customer_id", "orders", "ordered_at"),
    ("patients", "patientId", "visits", "date"),
    ("Members", "MemberID", "Loans", "CreationDate"),
    ("devices", "device_key", "alarms", "ts"),
]


def dates(days):
    return pl.select(pl.lit(START) + pl.duration(seconds=pl.Series(days * DAY).cast(int)))[:, 0]


@dataclass
class World:
    rng: np.random.Generator
    entity: str
    key: str
    events: str
    time: str
    owners: np.ndarray  # of the events
    days: np.ndarray
    cutoffs: np.ndarray  # one for each entity, in days
    flips: np.ndarray
    tables: dict

    @classmethod
    def drawn(cls, seed, count=900):
        rng = np.random.default_rng(seed)
        entity, key, events, time = NAMES[rng.integers(len(NAMES))]
        size = int(count * rng.uniform(6, 10))
        owners, days = rng.integers(count, size=size), np.sort(rng.uniform(0, DAYS, size))
        tables = {
            entity: pl.DataFrame({key: np.arange(count), "age": rng.integers(18, 80, count)}),
            events: pl.DataFrame(
                {"id": np.arange(size), key: owners, time: dates(days)}
                | {"amount": rng.lognormal(3, 0.5, size).round(2)}
            ),
        }
        if rng.random() < 0.5:
            joined = dates(-rng.uniform(1, 99, count))
            tables[entity] = tables[entity].with_columns(joined=joined)
        cutoffs, flips = rng.integers(100, 250, count), rng.integers(2, size=count)
        return cls(rng, entity, key, events, time, owners, days, cutoffs, flips, tables)

    @property
    def count(self):
        return len(self.flips)

    def add(self, table, **columns):
        self.tables[table] = self.tables[table].with_columns(**columns)

    def forecast(self):
        return {"forecast": f"count({self.events}) = 0", "entity": self.entity, "horizon": "28d"}

    def labels(self):
        columns = {self.key: np.arange(self.count), "date": dates(self.cutoffs), "y": self.flips}
        return {"examples": pl.DataFrame(columns), "label": "y"}

    def last_days(self):
        last = np.full(self.count, -1.0)
        np.maximum.at(last, self.owners, self.days)
        return last

    def touched(self):
        """Which events are changed later: those before the cutoff of an entity that flips to 1."""
        return (self.flips[self.owners] == 1) & (self.days < self.cutoffs[self.owners])


def total_count(world):
    world.add(world.entity, x=np.bincount(world.owners, minlength=world.count))
    return world.forecast()


def total_sum(world):
    amounts = world.tables[world.events]["amount"].to_numpy()
    world.add(world.entity, x=np.bincount(world.owners, amounts, world.count))
    return world.forecast()


def total_of_something_else(world):
    counts = np.bincount(world.owners, minlength=world.count)
    world.add(world.entity, x=world.rng.poisson(20 * counts))
    return world.forecast()


def last_date(world):
    world.add(world.entity, x=dates(world.last_days()))
    return world.forecast()


def days_since_the_last(world):
    world.add(world.entity, x=(DAYS - world.last_days()).round())
    return world.forecast()


def last_state(world):
    world.add(world.entity, x=np.where(world.last_days() > DAYS - 56, "a", "b"))
    return world.forecast()


def last_reference(world):
    last = np.zeros(world.count, int)
    np.maximum.at(last, world.owners, np.arange(len(world.owners)))
    world.add(world.entity, **{f"last_{world.events}_id": last})
    return world.forecast()


def totals_of_a_period(world):
    period = ["1mo", "1q"][world.rng.integers(2)]
    start = pl.col(world.time).dt.truncate(period).alias("period")
    world.tables["usage"] = world.tables[world.events].group_by(world.key, start).len("x")
    world.tables["usage"] = world.tables["usage"].sort(world.key, "period")
    return world.forecast()


def untimed_child(world):
    keys = np.flatnonzero(world.flips).repeat(world.rng.integers(1, 3))
    world.tables["notes"] = pl.DataFrame(
        {world.key: keys, "kind": world.rng.choice(["a", "b"], len(keys))}
    )
    return world.labels()


def untimed_child_of_an_event(world):
    ids = np.flatnonzero(world.touched())
    world.tables["notes"] = pl.DataFrame(
        {f"{world.events}_id": ids, "x": world.rng.random(len(ids))}
    )
    return world.labels()


def updated_later(world):
    touched, amounts = world.touched(), world.tables[world.events]["amount"].to_numpy()
    later = np.where(touched, world.cutoffs[world.owners] + 5, world.days)
    world.add(world.events, amount=np.where(touched, 0, amounts), modified=dates(later))
    return world.labels()


def entity_updated_later(world):
    states = noisy(world, 0.1)
    later = dates(world.cutoffs + world.rng.uniform(1, 40, world.count))
    world.add(world.entity, x=np.array(["a", "b"])[states], updated_at=later)
    return world.labels()


def recorded_later(world):
    keys = np.flatnonzero(world.flips)
    days = world.cutoffs[keys] - world.rng.uniform(1, 9, len(keys))
    columns = {"date": dates(days), "entered_on": dates(days + 10)}
    world.tables["notes"] = pl.DataFrame({world.key: keys} | columns)
    return world.labels()


def copy_of_the_label(world):
    world.add(world.entity, x=np.array(["no", "yes"])[world.flips])
    return world.labels()


def filled_for_one_class(world):
    world.add(
        world.entity, x=pl.Series(np.where(world.flips, world.rng.random(world.count), np.nan))
    )
    return world.labels()


def table_of_the_labels(world):
    asked = world.labels()
    world.tables["answers"] = asked["examples"]
    asked["examples"] = asked["examples"].with_columns(pl.col("date") + pl.duration(hours=9))
    world.add("answers", date=pl.col("date") + pl.duration(minutes=pl.col(world.key) % 60 + 1))
    return asked


def noisy(world, share):
    return np.where(world.rng.random(world.count) < share, 1 - world.flips, world.flips)


def near_copy_of_the_label(world):
    world.add(world.entity, x=np.array(["a", "b"])[noisy(world, 0.05)])
    return world.labels()


def state_in_a_lookup(world):
    world.add(world.entity, status_id=noisy(world, 0.2) + 1)
    world.tables["statuses"] = pl.DataFrame({"status_id": [1, 2], "x": ["open", "shut"]})
    return world.labels()


def state_of_a_contract(world):
    columns = {"contract_id": np.arange(world.count), world.key: np.arange(world.count)}
    columns |= {"date": dates(world.rng.uniform(0, 90, world.count))}
    world.tables["contracts"] = pl.DataFrame(columns | {"state": noisy(world, 0.2)})
    return world.labels()


def label_on_every_event(world):
    world.add(world.events, x=world.flips[world.owners])
    return world.labels()


def total_on_every_event(world):
    world.add(world.events, x=np.bincount(world.owners)[world.owners])
    return world.forecast()


def untimed_history_of_an_event(world):
    ids = np.concatenate([np.arange(len(world.owners)), np.flatnonzero(world.touched())])
    world.tables["status_history"] = pl.DataFrame({f"{world.events}_id": ids})
    return world.labels()


def totals_of_a_local_month(world):
    asked, zone = totals_of_a_period(world), ["Asia/Tokyo", "US/Pacific"][world.rng.integers(2)]
    world.add(
        "usage", period=pl.col("period").dt.replace_time_zone(zone).dt.convert_time_zone("UTC")
    )
    return asked


def totals_of_a_billing_cycle(world):
    shifts = world.rng.integers(30, size=world.count)[world.owners]
    starts = (world.days - shifts) // 30 * 30 + shifts
    cycles = {world.key: world.owners, "start": dates(starts), "end": dates(starts + 30)}
    world.tables["bills"] = (
        pl.DataFrame(cycles).group_by(list(cycles), maintain_order=True).len("x")
    )
    return world.forecast()


def recorded_under_any_name(world):
    asked = recorded_later(world)
    world.tables["notes"] = world.tables["notes"].rename({"entered_on": "etl"})
    return asked


def later_members(world):
    """Each entity that flips to 1 has brought in another, and nothing says when."""
    table, keys = (
        world.tables[world.entity].drop("joined", strict=False),
        np.flatnonzero(world.flips),
    )
    newcomers = table[keys].with_columns(pl.col(world.key) + world.count, referred_by=keys)
    world.tables[world.entity] = pl.concat([table, newcomers], how="diagonal")
    return world.labels()


KINDS = [
    *(total_count, total_sum, total_of_something_else, last_date, days_since_the_last, last_state),
    *(last_reference, totals_of_a_period, untimed_child, untimed_child_of_an_event, updated_later),
    *(entity_updated_later, recorded_later, copy_of_the_label, filled_for_one_class),
    *(table_of_the_labels, near_copy_of_the_label, state_in_a_lookup, state_of_a_contract),
    *(label_on_every_event, total_on_every_event, untimed_history_of_an_event, later_members),
    *(totals_of_a_local_month, totals_of_a_billing_cycle, recorded_under_any_name),
]
NEVER_SCORING = [
    # These are mended by which rows count as known, so keeping them changes no score.
    *(last_reference, totals_of_a_period, recorded_later, later_members, totals_of_a_local_month),
    *(totals_of_a_billing_cycle, recorded_under_any_name),
    # These say something else of the test period than of training.
    *(days_since_the_last, last_state),
]
