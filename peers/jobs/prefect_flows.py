"""The jobs that the peer test expects, as Prefect deployments."""

import os
import time
from pathlib import Path

from prefect import flow, serve
from prefect.runtime import flow_run


def succeeds() -> None:
    with Path(os.environ["PEER_RECEIPTS"]).open("a") as receipts:
        print(flow_run.tags, file=receipts)


def fails() -> None:
    raise RuntimeError("The source is empty")


def sleeps() -> None:
    time.sleep(300)


if __name__ == "__main__":
    serve(*(flow(job).to_deployment("default") for job in (succeeds, fails, sleeps)))
