"""dlt pipelines into DuckDB, with a current dlt and an older one whose traces say less."""

from recipes import HEALTHY_RUNS, loader

PIPELINE = """
import os
import sys
import dlt

name, first, count, *columns = sys.argv[1:]

@dlt.resource(name="orders", table_name=(lambda row: "sales") if name == "by_row" else None)
def source(cursor=dlt.sources.incremental("id")):
    yield [dict.fromkeys(["id", *columns], int(first) + row) for row in range(int(count))]

destination = dlt.destinations.duckdb(os.environ.get("DATABASE", f"{name}.duckdb"))
pipeline = dlt.pipeline(name, destination=destination, dataset_name="raw")
"""


def try_recipe(version: str) -> None:
    with loader(f"dlt-{version}", f"dlt[duckdb]=={version}") as peer:
        peer.configure({"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": str(peer.home / "state")})
        (peer.home / "load.py").write_text(PIPELINE + peer.recipe("dlt", "python"))
        for run in range(HEALTHY_RUNS):
            peer.shell(f"python load.py shop {run * 500} 500; python load.py by_row {run * 500} 500")
        peer.expect()

        peer.shell(f"python load.py shop {HEALTHY_RUNS * 500} 500 coupon")
        # These rows are all behind the cursor.
        peer.shell("python load.py shop 0 500; python load.py by_row 0 500")
        for _ in range(2):
            peer.shell("python load.py shop 0 many", fails=True)
            peer.shell("DATABASE=no/such/folder.duckdb python load.py by_row 0 500", fails=True)
        volume = [("volume", "shop", "orders"), ("volume", "by_row", "sales")]
        failures = [("failures", connection, None) for connection in ("shop", "by_row")]
        peer.expect(("schema-changes", "shop", "orders"), *volume, *failures)


if __name__ == "__main__":
    try_recipe("1.31.0")
    try_recipe("1.21.0")
