"""Deep feature synthesis on f1 with cutoff times: TABLES EXAMPLES.csv OUT.npy"""

import json
import sys
import time
import warnings

import featuretools as ft
import numpy as np
import pandas as pd

warnings.simplefilter("ignore")
folder, path, out = sys.argv[1:]
KEYS = {
    "drivers": "driverId",
    "races": "raceId",
    "results": "resultId",
    "qualifying": "qualifyId",
    "driver_standings": "driverStandingsId",
}
tables = {name: pd.read_csv(f"{folder}/{name}.csv", na_values="\\N") for name in KEYS}
dates = pd.to_datetime(tables.pop("races").set_index("raceId")["date"])
examples = pd.read_csv(path, parse_dates=["date"])[["driverId", "date"]]

started, entities = time.perf_counter(), ft.EntitySet()
for name, table in tables.items():
    table = table.select_dtypes("number")
    if name == "drivers":
        entities.add_dataframe(table, name, KEYS[name])
        continue
    table = table.assign(date=table["raceId"].map(dates))
    table = table.drop(columns=["raceId", "constructorId", "statusId"], errors="ignore")
    entities.add_dataframe(table, name, KEYS[name], time_index="date")
    entities.add_relationship("drivers", "driverId", name, "driverId")
matrix, _ = ft.dfs(
    entityset=entities,
    target_dataframe_name="drivers",
    cutoff_time=examples.rename(columns={"date": "time"}),
    include_cutoff_time=False,
    agg_primitives=["count", "mean", "sum", "min", "max", "std"],
    trans_primitives=[],
    max_depth=1,
)
print(json.dumps({"seconds": time.perf_counter() - started}))
np.save(out, matrix.astype(float).to_numpy())
