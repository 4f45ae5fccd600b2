"""The jobs that the peer test expects, in Dagster, and one that cannot start without config."""

import os
import time
from collections.abc import Callable
from pathlib import Path

import dagster

if Path(os.environ["PEER_RECEIPTS"]).with_name("broken").exists():
    raise ImportError("No module named pandas")


def succeeds(context: dagster.OpExecutionContext) -> None:
    with Path(os.environ["PEER_RECEIPTS"]).open("a") as receipts:
        print(context.run.tags, file=receipts)


def fails() -> None:
    raise RuntimeError("The source is empty")


def sleeps() -> None:
    time.sleep(300)


def needs_config() -> None:
    pass


def job_of(work: Callable[..., None], **options: object) -> dagster.JobDefinition:
    step = dagster.op(name=f"{work.__name__}_step", **options)(work)
    graph = dagster.GraphDefinition(name=work.__name__, node_defs=[step])
    return graph.to_job(executor_def=dagster.in_process_executor)


definitions = dagster.Definitions(
    # An asset brings an implicit job, which is not to be listed.
    assets=[dagster.asset(name="orders")(sleeps)],
    jobs=[
        job_of(succeeds),
        job_of(fails),
        job_of(sleeps),
        job_of(needs_config, config_schema={"table": str}),
    ],
)
