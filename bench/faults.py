"""Hard times for a server: `faults.py BINARY [kills] [incidents] [disk] [memory]`. It fails if anything is lost."""

import http.client
import itertools
import json
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from install import Receiver, Refused, on_each_store, serving, sync, wait_until

# On each store.
KILLS, KILLS_AMONG_INCIDENTS = 300, 200
LOADERS = 3
MEMORY_CAP = 1 << 30


def expect(holds: object, fault: str) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {fault}")


def history(connection: str) -> list[dict[str, Any]]:
    return [sync(connection, day, [1000]) for day in range(14, 0, -1)]


class Nodes:
    """One on SQLite, or two on PostgreSQL. A request or a kill goes to any of them."""

    def __init__(self, stack: ExitStack, binary: str, postgres: str) -> None:
        self.all = [stack.enter_context(serving(binary, postgres=postgres)) for _ in range(2 if postgres else 1)]
        self.first, self.dice = self.all[0], random.Random(1)

    def post(self, path: str, body: Any = None) -> Any:
        """Only a request with no answer is sent again."""
        while True:
            with suppress(OSError, http.client.HTTPException):
                return random.choice(self.all).call("POST", path, body)
            time.sleep(0.01)

    def kill(self, times: int) -> None:
        for _ in range(times):
            time.sleep(self.dice.uniform(0, 0.6))
            node = self.dice.choice(self.all)
            node.stop(signal.SIGKILL)
            node.start()

    def settle(self) -> None:
        busy = "SELECT 1 FROM jobs WHERE kind NOT IN ('incidents', 'watch') OR due_at < {}"
        wait_until(lambda: not self.first.sql(busy.format(int(1000 * time.time()))), "messages and runs", pause=1)


def keep_loading(nodes: Nodes, loader: int, over: threading.Event) -> list[str]:
    """Gives one connection after another a history and an empty load."""
    connections: list[str] = []
    while not over.wait(0.1):
        connections.append(f"c{loader}-{len(connections)}")
        nodes.post("/syncs", history(connections[-1]))
        nodes.post("/syncs", sync(connections[-1], 0, [0]))
    return connections


def keep_breaking_tables(nodes: Nodes, lake: Path, over: threading.Event) -> list[str]:
    """Adds tables to a watched folder, and takes a column from each once the watch has seen it."""
    tables: list[str] = []
    while not over.wait(0.5):
        new = [f"t{len(tables) + number}" for number in range(5)]
        for content in ("id,total\n1,2\n", "id\n1\n"):
            for table in new:
                Path(lake, "_next").write_text(content)
                Path(lake, "_next").rename(lake / f"{table}.csv")
            nodes.post("/watches/1/run")
        tables += new
    return tables


def kills(binary: str, postgres: str) -> None:
    hook, repair, over = Receiver(), Receiver(), threading.Event()
    with ExitStack() as stack, TemporaryDirectory() as lake, ThreadPoolExecutor() as pool:
        nodes = Nodes(stack, binary, postgres)
        install = nodes.first
        install.call("POST", "/pipelines", {"name": "Re-sync", "url": repair.url})
        install.call("PUT", "/destinations/defaults", [{"kind": "webhook", "url": hook.url}])
        install.call("PATCH", "/monitors/volume", {"pipeline": "Re-sync", "each_connection": True})
        Path(lake, "steady.csv").write_text("id\n1\n")
        install.call("POST", "/warehouses", {"name": "Lake", "kind": "folder", "path": lake})
        install.call("POST", "/watches", {"warehouse": "Lake"})
        loaders = [pool.submit(keep_loading, nodes, loader, over) for loader in range(LOADERS)]
        breaker = pool.submit(keep_breaking_tables, nodes, Path(lake), over)
        try:
            nodes.kill(KILLS)
        finally:
            over.set()
        connections, tables = sorted(name for loader in loaders for name in loader.result()), breaker.result()
        nodes.settle()
        expect(postgres or install.sql("PRAGMA integrity_check") == [["ok"]], "the database is damaged")
        syncs = int(install.sql("SELECT COUNT(*) FROM syncs")[0][0])
        anomalies, runs = install.everything("/anomalies?status=all"), install.everything("/runs")

    expect(syncs == 15 * len(connections), "reports were lost or doubled")
    found = sorted(a["table"] or a["connection"] for a in anomalies)
    expect(found == sorted(connections + tables), "anomalies were lost or doubled")
    expect(all(a["points"] == 1 for a in anomalies), "a report was judged twice")
    told = {(headers["webhook-id"], a["id"]) for _, headers, body in hook.posts for a in body["data"]["anomalies"]}
    expect(
        sorted(id for _, id in told) == sorted(a["id"] for a in anomalies), "messages were lost, or sent under two ids"
    )
    starts, ends = Counter(body["url"] for *_, body in repair.posts), Counter(run["status"] for run in runs)
    expect(len(runs) == len(connections) and max(starts.values()) == 1, "runs were lost or doubled")
    expect(all(run["status"] == "unknown" or starts[run["url"]] for run in runs), "a start was lost without a word")
    print(f"{KILLS} kills: {syncs:,} reports, {len(anomalies):,} anomalies, {len(runs):,} runs; none lost or doubled")
    print(f"  {len(tables)} of the anomalies were on watched tables")
    print(f"  {len(hook.posts) - len(dict(told))} messages came again under their id")
    print(
        f"  {ends['unknown']} runs say that their outcome is unknown, of which {len(runs) - len(starts)} never started"
    )


def incidents(binary: str, postgres: str) -> None:
    """Each connection's two streams go wrong in one sync. One in three is then repaired."""
    pager, manager, over = Receiver(), Receiver(), threading.Event()
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        nodes = Nodes(stack, binary, postgres)
        install = nodes.first
        for receiver in (pager, manager):
            install.call(
                "POST", "/destinations", {"kind": "pagerduty", "routing_key": "k" * 32, "events_url": receiver.url}
            )
        install.call(
            "PUT", "/routes", [{"destinations": [1], "remind_minutes": 5, "escalate_minutes": 1, "escalate_to": [2]}]
        )

        def load() -> int:
            for number in itertools.count():
                name = f"c{number}"
                nodes.post("/syncs", [sync(name, day, [1000, 1000]) for day in range(14, 0, -1)])
                nodes.post("/syncs", sync(name, 0, [0, 0]))
                if number % 3 == 0:
                    nodes.post("/syncs", sync(name, 0, [1000, 1000]) | {"id": "repair", "backfill": True})
                if over.wait(0.3):
                    break
            return number + 1

        loader = pool.submit(load)
        try:
            nodes.kill(KILLS_AMONG_INCIDENTS // 2)
        finally:
            over.set()
        count = loader.result()
        still_open = install.everything("/incidents")
        # In place of waiting for the reminders, their five minutes are taken off.
        for node in nodes.all:
            node.stop(signal.SIGKILL)
        install.sql("UPDATE incident_listeners SET told_at = told_at - 300000")
        install.sql("UPDATE incidents SET due_at = 0, announced_at = announced_at - 300000 WHERE status = 'open'")
        install.sql("UPDATE anomalies SET found_at = found_at - 300000")
        install.sql("UPDATE jobs SET due_at = 0 WHERE kind = 'incidents'")
        for node in nodes.all:
            node.start()
        nodes.kill(KILLS_AMONG_INCIDENTS // 2)
        nodes.settle()
        stored = install.sql("SELECT destination_id, body FROM messages WHERE status = 'delivered'")
        every = install.everything("/incidents?status=all")

    expect([len(each["anomalies"]) for each in every] == [2] * count, "incidents were lost, doubled or split")
    sent = Counter(
        (int(to), item["event"], item["incident"]) for to, body in stored for item in json.loads(body)["items"]
    )
    expected = [(1, "anomaly.opened", each["id"]) for each in every]
    expected += [(1, "anomaly.resolved", each["id"]) for each in every if each not in still_open]
    expected += [
        (*news, each["id"]) for each in still_open for news in [(1, "incident.reminder"), (2, "anomaly.opened")]
    ]
    expect(sent == Counter(expected), "a message, a reminder or an escalation was lost or doubled")
    alerts = {body["dedup_key"]: body["event_action"] for *_, body in pager.posts}
    expect(len(alerts) == count, "an incident was paged under two keys, or under none")
    expect(Counter(alerts.values())["trigger"] == len(still_open), "an alert was left open, or resolved too soon")
    print(f"{KILLS_AMONG_INCIDENTS} kills: {count} incidents, {len(still_open)} reminders; none lost or doubled")


def disk(binary: str) -> None:
    if sys.argv[-1] != "on-own-mounts":
        unshared = ["unshare", "--map-root-user", "--mount", sys.executable, __file__]
        subprocess.run([*unshared, binary, "disk", "on-own-mounts"], check=True)
        return
    with TemporaryDirectory() as small:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", small], check=True)
        with serving(binary, within=small) as install:
            ballast = Path(small, "ballast")
            ballast.write_bytes(bytes(16 << 20))
            try:
                for accepted in itertools.count():
                    install.call("POST", "/syncs", history(f"c{accepted}"))
            except Refused as refusal:
                expect(str(refusal).startswith("507") and "disk" in str(refusal), f"an unclear refusal: {refusal}")
            expect(install.call("GET", "/monitors/volume")["connections"] == {"ok": accepted}, "reading fails")
            ballast.unlink()
            for number in range(accepted + 1):
                opened = install.call("POST", "/syncs?wait=true", sync(f"c{number}", 0, [0]))["anomalies"]
                expect(len(opened) == (number < accepted), "an accepted report was lost, or a refused one kept")
        subprocess.run(["umount", small], check=True)
    print(f"A full disk: 507 after {accepted} requests, reads went on, and writes resumed with no restart")


def memory(binary: str) -> None:
    columns = [{"name": f"column_{number}", "type": "BIGINT"} for number in range(100)]
    wide = [{"name": f"table_{number}", "rows": 1, "schema": columns} for number in range(5000)]
    requests: list[tuple[str, Any, str]] = [
        ("/syncs", [sync(f"c{n % 1000}", n // 1000, [1000] * 40) for n in range(10_000)], "taken"),
        ("/syncs", sync("wide", 0, []) | {"streams": wide}, "taken"),
        ("/syncs", b" " * (60 << 20), "413"),
        ("/syncs", b"[" + b"{}," * (6 << 20) + b"{}]", "413"),
        ("/syncs/dbt", b"[" + b"0," * (9 << 20) + b"0]", "4"),
        ("/syncs/dlt", b"[" + b'{"":0},' * (2 << 20) + b"0]", "4"),
        ("/warehouses/1/query", {"sql": "SELECT list(i::TEXT) FROM range(10000000000) r(i)"}, "422"),
    ]
    with serving(binary, under=["prlimit", f"--data={MEMORY_CAP}"]) as install, TemporaryDirectory() as lake:
        Path(lake, "orders.csv").write_text("total\n1\n")
        install.call("POST", "/warehouses", {"name": "Lake", "kind": "folder", "path": lake})

        def send(request: tuple[str, Any, str]) -> None:
            path, body, expected = request
            try:
                install.call("POST", path, body if isinstance(body, bytes) else json.dumps(body).encode())
                outcome = "taken"
            except Refused as refusal:
                outcome = str(refusal)
            expect(outcome.startswith(expected), f"{path}: {outcome}")

        with ThreadPoolExecutor(2 * len(requests)) as pool:
            list(pool.map(send, 2 * requests))
        expect(install.is_up(), "the server is gone")
        print(
            f"{2 * len(requests)} requests at or past the limits at once: at most {install.megabytes('VmHWM'):.0f} MB"
        )


if __name__ == "__main__":
    on_both = {part.__name__: part for part in (kills, incidents)}
    on_sqlite = {part.__name__: part for part in (disk, memory)}
    for name in sys.argv[2:3] if sys.argv[-1] == "on-own-mounts" else sys.argv[2:] or [*on_both, *on_sqlite]:
        if name in on_sqlite:
            on_sqlite[name](sys.argv[1])
            continue
        for store, database in on_each_store():
            print(f"{name} on {store}", flush=True)
            on_both[name](sys.argv[1], database())
