"""A dlt pipeline into DuckDB."""

from recipes import HEALTHY_RUNS, loader

PIPELINE = """
import sys
import dlt

@dlt.resource(name="orders")
def source():
    yield [dict.fromkeys(sys.argv[2:], row) for row in range(int(sys.argv[1]))]

pipeline = dlt.pipeline("shop", destination="duckdb", dataset_name="raw")
"""

if __name__ == "__main__":
    with loader("dlt", "dlt[duckdb]==1.31.0") as peer:
        peer.configure({"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": str(peer.home / "state")})
        (peer.home / "load.py").write_text(PIPELINE + peer.recipe("dlt", "python"))
        for _ in range(HEALTHY_RUNS):
            peer.shell("python load.py 500 id")
        peer.expect()

        peer.shell("python load.py 500 id coupon; python load.py 0")
        for _ in range(2):
            peer.shell("python load.py many", fails=True)
        peer.expect(("schema-changes", "shop", "orders"), ("volume", "shop", "orders"), ("failures", "shop", None))
