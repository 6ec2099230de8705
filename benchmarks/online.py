"""Single rows of a long log, in process and over HTTP: python -m benchmarks.online DATA [PART]...

DATA holds events/card_fraud and the databases. The models learn all but the log's last week, with
labels 14 days late. The part `servers` needs the URL of a PostgreSQL in SEESAW_TEST_POSTGRES.
Finished parts are kept in benchmarks/results.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import sqlalchemy as sa

import seesaw
from benchmarks.common import SEESAW, run_compare, store, stored

AT, DELAY = pl.col("tx_datetime"), timedelta(days=14)
AS_LOG = (
    *("--source", "customer_id", "--target", "terminal_id", "--bipartite"),
    *("--edge-label", "tx_fraud", "--edge-attribute", "tx_amount"),
)
MODELS = {
    "history-trees": (*AS_LOG, "--methods", "history-trees"),
    "delivered": (*AS_LOG, "--time", "120"),
    "table": ("--label", "tx_fraud", "--time", "60"),
}
TIMED_ROWS, RATE, SECONDS, CLIENTS = 1000, 300, 300, 8


def log_of(data: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    log = pl.read_parquet(data / "events/card_fraud/payments.parquet").drop("transaction_id")
    start = log.select(AT.max().dt.truncate("1d")).item() - timedelta(days=6)
    return log.filter(start > AT), log.filter(start <= AT)


def trained(data: Path, work: Path, name: str) -> Path:
    if not (out := work / name).exists():
        log_of(data)[0].write_parquet(work / "past.parquet")
        run_compare(work / "past.parquet", "--label-delay", "14d", *MODELS[name], output=out)
    return out


def milliseconds(seconds) -> dict:
    median, high = (round(1000 * float(own), 2) for own in np.percentile(seconds, [50, 99]))
    return {"median": median, "p99": high}


def replayed(live: seesaw.Online, rows: pl.DataFrame) -> tuple[list[float], dict]:
    """Predict each row without its label, and then append it."""
    chances, predicting, appending = [], [], []
    for row in rows.iter_rows(named=True):
        started = time.perf_counter()
        chances.append(live.predict(row | {"tx_fraud": None})["p_1"][0])
        between = time.perf_counter()
        live.append(row)
        predicting.append(between - started)
        appending.append(time.perf_counter() - between)
    return chances, {"predict": milliseconds(predicting), "append": milliseconds(appending)}


def in_process(data: Path, work: Path, name: str) -> dict:
    """The longer history is the same log ten times over, each copy before the next."""
    (past, week), model = log_of(data), seesaw.load(trained(data, work, name))
    span = past.select(AT.max() - AT.min()).item() + timedelta(minutes=1)
    longer = pl.concat(past.with_columns(AT - turn * span) for turn in range(9, -1, -1))
    found = {"methods": model.methods}
    for size, history in (("as it is", past), ("ten times", longer)):
        started, live = time.perf_counter(), model.online(history)
        facts = {"events": len(history), "start": round(time.perf_counter() - started, 1)}
        found[size] = facts | replayed(live, week[:TIMED_ROWS])[1]
        del live
    return found


def replay(data: Path, work: Path) -> dict:
    """Each label comes by itself, only once it is 14 days old."""
    (past, week), model = log_of(data), seesaw.load(trained(data, work, "history-trees"))
    batch = model.predict(seesaw.read(pl.concat([past, week])))["p_1"][len(past) :]
    known, chances = week["tx_datetime"][0] - DELAY, []
    live = model.online(past.with_columns(pl.when(known > AT).then("tx_fraud")))
    for hour in week.group_by(AT.dt.truncate("1h").alias("hour"), maintain_order=True):
        (start,), rows = hour
        due = start + timedelta(hours=1) - DELAY
        live.append(past.filter(AT.is_between(known, due, "left")))
        chances += replayed(live, rows.with_columns(tx_fraud=None))[0]
        known = due
    return {"rows": len(week), "most_difference": float(np.abs(batch - np.array(chances)).max())}


@contextmanager
def service(model: Path, log: Path, journal: Path):
    command = [*SEESAW, "serve", model, log, "--port", "0", "--journal", journal, "-q"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, int(re.search(r"1:(\d+)", process.stdout.readline())[1])
        finally:
            process.kill()


async def ask(line, path: str, row: dict | None = None) -> dict:
    (reader, writer), body = line, json.dumps({"rows": [row]}, default=str) if row else ""
    head = f"{'POST' if row else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    writer.write((head + body).encode())
    head = await reader.readuntil(b"\r\n\r\n")
    answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
    if not head.startswith(b"HTTP/1.1 200"):
        raise RuntimeError(answer)
    return json.loads(answer)


async def load(process, port: int, week: pl.DataFrame) -> dict:
    """Predictions and appends take turns at a fixed rate, and waits count from when one is due."""
    rows = week[: RATE * SECONDS // 2 + RATE].drop("tx_fraud").to_dicts()
    turns, waits, memory, acknowledged = iter(range(2 * len(rows))), [], [], 0
    await ask(await asyncio.open_connection("127.0.0.1", port), "/predict", rows[0])
    start = time.perf_counter()

    async def client():
        nonlocal acknowledged
        line = await asyncio.open_connection("127.0.0.1", port)
        for turn in turns:
            await asyncio.sleep((due := start + turn / RATE) - time.perf_counter())
            await ask(line, ("/predict", "/append")[turn % 2], rows[turn // 2])
            waits.append(time.perf_counter() - due)
            acknowledged += turn % 2

    async def watch():
        for _ in range(5):
            await asyncio.sleep(SECONDS / 5)
            pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            memory.append(round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6))
        process.kill()  # while requests are still coming

    await asyncio.gather(watch(), *(client() for _ in range(CLIENTS)), return_exceptions=True)
    facts = {"rate": round(len(waits) / SECONDS), "megabytes": memory, "acknowledged": acknowledged}
    return facts | milliseconds(waits)


def served(data: Path, work: Path) -> dict:
    async def size(port):
        return (await ask(await asyncio.open_connection("127.0.0.1", port), "/health"))["size"]

    (past, week), model = log_of(data), trained(data, work, "history-trees")
    with tempfile.TemporaryDirectory(dir=work) as folder:
        given = model, work / "past.parquet", Path(folder, "journal")
        with service(*given) as (process, port):
            found = asyncio.run(load(process, port, week))
        with service(*given) as (_, port):
            return found | {"kept": asyncio.run(size(port)) - len(past)}


def servers(data: Path, work: Path) -> dict:
    """Train on a folder and on a server that holds its tables, and compare the predictions."""
    examples = data / "databases/f1/examples/driver-dnf.csv"
    questions = {
        "gifts": ("--forecast", "count(orders) = 0", "--for", "customers", "--horizon", "90d"),
        "f1": ("--examples", examples, "--label", "did_not_finish"),
    }
    address, found = os.environ["SEESAW_TEST_POSTGRES"], {}
    engine = sa.create_engine(sa.make_url(address).set(drivername="postgresql+psycopg"))
    for name, question in questions.items():
        folder, url = data / "databases" / name / "tables", f"{address}?schema={name}"
        with engine.begin() as connection:
            connection.execute(sa.schema.CreateSchema(name))
            for path in sorted(folder.iterdir()):
                table_of(path).to_pandas(use_pyarrow_extension_array=True).to_sql(
                    path.stem, connection, schema=name, index=False
                )
        flags, seconds, tables = ("--methods", "table-trees", "--threads", "1"), [], []
        for source in (folder, url):
            started, _ = time.perf_counter(), seesaw.read_database(source)
            seconds.append(round(time.perf_counter() - started, 2))
            with tempfile.TemporaryDirectory(dir=work) as out:
                run_compare(source, *question, *flags, output=Path(out))
                tables.append(pl.read_csv(Path(out, "predictions.csv")))
        found[name] = {"equal": tables[0].equals(tables[1]), "reading": seconds}
    return found


def table_of(path: Path) -> pl.DataFrame:
    if path.suffix == ".parquet":
        return pl.read_parquet(path)
    return pl.read_csv(path, null_values=r"\N", infer_schema_length=None, try_parse_dates=True)


PARTS = {
    **{name: lambda data, work, name=name: in_process(data, work, name) for name in MODELS},
    **{part.__name__: part for part in (replay, served, servers)},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--keep", type=Path, help="a folder for the models")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (work := given.keep or Path(scratch)).mkdir(exist_ok=True)
        for name in given.parts or PARTS:
            if name not in stored("online"):
                store("online", {name: PARTS[name](given.data, work)})
            print(name, json.dumps(stored("online")[name]))


if __name__ == "__main__":
    main()
