"""Load on both stores: `load.py BINARY [ingest] [muted] [minutes] [largest] [crowd] [plan]`."""

import json
import random
import sqlite3
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from install import Install, Receiver, on_each_store, p95, psql, serving, sync, timed, wait_until, write_duckdb
from scale import days_of_syncs

Database = Callable[[], str]
REPORTS = 300


def bare_inserts(days: list[list[dict[str, Any]]], postgres: str) -> float:
    """The same loads into one table, a transaction a day."""
    table = "CREATE TABLE loads (connection TEXT, stream TEXT, at TEXT, n INT, PRIMARY KEY (connection, stream, at))"
    rows = [
        [(r["connection"], s["name"], r["finished_at"], s["rows"]) for r in day for s in r["streams"]] for day in days
    ]
    if postgres:
        psql(postgres, table)
        return timed(psql, postgres, "".join(f"INSERT INTO loads VALUES {str(day)[1:-1]};" for day in rows))
    with TemporaryDirectory() as folder, closing(sqlite3.connect(Path(folder, "bare.db"))) as db:
        db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {table} WITHOUT ROWID")

        def insert(day: list[tuple[str, str, str, int]]) -> None:
            with db:
                db.executemany("INSERT INTO loads VALUES (?, ?, ?, ?)", day)

        return sum(timed(insert, day) for day in rows)


def ingest(binary: str, database: Database) -> None:
    seconds = {}
    for connections in (100, 1000):
        days = list(days_of_syncs(connections, range(30, -1, -1), faults=0.001))
        with serving(binary, postgres=database()) as install:
            bodies, before = [json.dumps(day).encode() for day in days], install.cpu_seconds()
            seconds[connections] = sum(timed(install.call, "POST", "/syncs?wait=true", body) for body in bodies)
            cpu, peak = install.cpu_seconds() - before, install.megabytes("VmHWM")
    bare = bare_inserts(days, database())
    print(f"  310,000 loads: {seconds[1000]:.1f} s, {cpu:.1f} s of CPU, at most {peak:.0f} MB")
    print(f"  {seconds[1000] / seconds[100]:.1f} times a tenth")
    print(f"  {seconds[1000] / bare:.1f} times bare inserts, which take {bare:.1f} s")


def by_the_minute(minutes_ago: int, now: datetime, dice: random.Random) -> dict[str, Any]:
    finished = now - timedelta(minutes=minutes_ago)
    times = {"started_at": (finished - timedelta(seconds=20)).isoformat(), "finished_at": finished.isoformat()}
    return sync("frequent", 0, [round(dice.gauss(1000, 30)) for _ in range(5)]) | times | {"id": str(minutes_ago)}


def cost_of_a_report(install: Install, days: float) -> float:
    """Milliseconds of CPU, for a connection of five streams that has synced every minute for so long."""
    now, dice = datetime.now(UTC), random.Random(1)
    history = [by_the_minute(ago, now, dice) for ago in range(int(days * 1440) + REPORTS, REPORTS, -1)]
    for first in range(0, len(history), 5000):
        install.call("POST", "/syncs", history[first : first + 5000])
    before = install.cpu_seconds()
    for ago in range(REPORTS, 0, -1):
        install.call("POST", "/syncs", by_the_minute(ago, now, dice))
    return 1000 * (install.cpu_seconds() - before) / REPORTS


def minutes(binary: str, database: Database) -> None:
    costs = []
    for days in (3, 28):
        with serving(binary, postgres=database()) as install:
            costs.append(cost_of_a_report(install, days))
    print(f"  After 3 days: {costs[0]:.1f} ms of CPU; after 28: {costs[1]:.1f} ms; {costs[1] / costs[0]:.1f} times")


def open_anomalies(install: Install, count: int) -> None:
    """One Volume anomaly on each of so many connections, each of which has two streams."""
    for day in range(10, -1, -1):
        install.call("POST", "/syncs", [sync(f"c{n}", day, [1000 if day else 0, 1000]) for n in range(count)])


def muted(binary: str, database: Database) -> None:
    costs = []
    for count in (0, 5000):
        with serving(binary, postgres=database()) as install:
            install.call("POST", "/monitors/volume/mute", {"for": "1d"})
            if count:
                open_anomalies(install, count)
                time.sleep(20)
            costs.append(cost_of_a_report(install, 0.1))
    print(
        f"  A report: {costs[0]:.1f} ms of CPU; beside 5,000 muted: {costs[1]:.1f} ms; {costs[1] / costs[0]:.1f} times"
    )


def largest(binary: str, database: Database) -> None:
    shapes = {
        "1,000 connections": [sync(f"c{n % 1000}", n // 1000, [1000] * 40) for n in range(10_000)],
        "one connection": [sync("one", n, [1000] * 40) for n in range(10_000)],
    }
    for shape, reports in shapes.items():
        with serving(binary, postgres=database()) as install, ThreadPoolExecutor() as pool:
            install.sql(
                "INSERT INTO environments (name, time_zone, sensitivity, revision) VALUES ('b', 'UTC', 'medium', 0)"
            )
            token = install.run("token", "create", "--role", "reporter", "--environment", "b").strip()
            body = json.dumps(reports).encode()
            large = pool.submit(timed, install.call, "POST", "/syncs", body)
            own: list[float] = []
            other: list[float] = []
            while not large.done():
                small = json.dumps(sync("small", 0, [1]) | {"id": str(len(own))}).encode()
                own.append(timed(install.call, "POST", "/syncs", small))
                began = time.perf_counter()
                path, headers = "/api/v1/environments/b/syncs", {"Authorization": f"Bearer {token}"}
                if install.request("POST", path, small, headers)[0].status != 202:
                    raise SystemExit("a small report was refused")
                other.append(time.perf_counter() - began)
            print(f"  400,000 loads of {shape} in {len(body) / 1e6:.0f} MB: {large.result():.0f} s")
            print(f"    a small report meanwhile: at most {max(own):.2f} s there, and {max(other):.2f} s elsewhere")


PAGES = """insights/anomalies insights/anomalies?status=all&connection=c7 insights/anomalies/2500
    insights/incidents/2500 insights/monitors insights/monitors/volume insights/monitors/freshness
    insights/monitors/column-health insights/monitors/new tables tables?find=t77 tables?owner=data tables/TABLE
    connections connections/c7 connect labels?of=c7 queries pipelines settings/routing settings/maintenance
    settings/destinations settings/warehouses settings/environments settings/holidays settings/credits settings/audit
    queries/new watches/1"""


def crowd(binary: str, database: Database) -> None:
    hook = Receiver()
    with serving(binary, postgres=database()) as install, TemporaryDirectory() as folder:
        install.call("PUT", "/destinations/defaults", [{"kind": "webhook", "url": hook.url}])
        rows = "SELECT n AS id, now() - to_hours(n) AS created_at FROM range(300) AS numbers(n)"
        schemas = "".join(f"CREATE SCHEMA s{n};" for n in range(20))
        tables = "".join(f"CREATE TABLE s{n % 20}.t{n} AS {rows};" for n in range(10_000))
        write_duckdb(Path(folder, "all.duckdb"), f"BEGIN; {schemas} {tables} COMMIT;")
        warehouse = {"name": "All", "kind": "duckdb", "path": f"{folder}/all.duckdb", "time_limit_seconds": 300}
        install.call("POST", "/warehouses", warehouse)
        install.call("POST", "/watches", {"warehouse": "All", "schedule": "daily"})
        wait_until(lambda: install.call("GET", "/watches/1")["checked_at"], "the tables", seconds=1800, pause=1)
        open_anomalies(install, 5000)
        install.call("PATCH", "/connections/c7", {"owner": "data"})
        wait_until(lambda: not install.sql("SELECT 1 FROM messages WHERE status = 'pending'"), "the messages", pause=1)
        sizes = [int(headers["Content-Length"]) for _, headers, _ in hook.posts]
        print(f"  {len(sizes)} webhooks, the largest of {max(sizes) / 1000:.0f} KB")
        table = install.call("GET", "/tables?limit=1")["items"][0]["id"]
        for page in PAGES.replace("TABLE", str(table)).split():
            began, size = time.perf_counter(), len(install.page(f"/e/production/{page}"))
            rounds = 40 if time.perf_counter() - began < 1 else 3
            slow = p95([timed(install.page, f"/e/production/{page}") for _ in range(rounds)])
            print(f"  {page:<48}{slow:>6.0f} ms{size / 1000:>6.0f} KB")
        print(f"  The server then holds {install.megabytes():.0f} MB")


def plan(binary: str, database: Database) -> None:
    with serving(binary, postgres=database()) as install, TemporaryDirectory() as folder:
        rows = "SELECT now() - to_minutes(n) AS placed_at, hash(n) % 100 AS total FROM range(90000) r(n)"
        write_duckdb(Path(folder, "shop.duckdb"), f"CREATE TABLE orders AS {rows}")
        warehouses = [{"name": "Shop", "kind": "duckdb", "path": f"{folder}/shop.duckdb"}]
        measure = {"warehouse": "Shop", "table": "orders", "time_column": "placed_at", "window": "since_last_check"}
        monitors = [
            measure | {"name": f"m{n}", "expression": f"sum(total) + {n}", "rule": "unusual"} for n in range(1000)
        ]
        server = ["--url", f"http://127.0.0.1:{install.port}", "--token", install.token]

        def run(command: str, changed: int = 0) -> float:
            edited = [monitor | {"sensitivity": "high"} for monitor in monitors[:changed]]
            document = {"warehouses": warehouses, "monitors": edited + monitors[changed:]}
            Path(install.folder, "all.yaml").write_text(json.dumps(document, indent=2))
            began, printed = time.perf_counter(), install.run(command, "all.yaml", *server, check=False)
            if printed.count("in the last 30 days") != changed or not printed:
                raise SystemExit(f"not the plan that was expected: {printed[:500]}")
            return time.perf_counter() - began

        print(f"  Applying 1,000 new hourly monitors: {run('apply'):.1f} s")
        waiting = "SELECT 1 FROM custom_monitors WHERE awaited_replay_id IS NOT NULL LIMIT 1"
        wait_until(lambda: not install.sql(waiting), "their history", pause=1)
        for changed in (0, 100, 500, 1000):
            print(f"  A plan that changes and backtests {changed} of them: {run('plan', changed):.1f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ingest, muted, minutes, largest, crowd, plan)}
    for name in sys.argv[2:] or parts:
        for store, database in on_each_store():
            print(f"{name} on {store}", flush=True)
            parts[name](sys.argv[1], database)
