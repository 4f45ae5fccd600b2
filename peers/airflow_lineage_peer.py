"""Airflow 3 reporting its DAG runs through the OpenLineage provider."""

import time

from harness import SECONDS_TO_START, free_port
from recipes import loader

if __name__ == "__main__":
    with loader("airflow_lineage", "apache-airflow==3.3.2", "apache-airflow-providers-openlineage==2.20.3") as peer:
        port = free_port()
        peer.configure(
            {
                "AIRFLOW_HOME": str(peer.home),
                "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
                "AIRFLOW__CORE__DAGS_FOLDER": str(peer.add_jobs("airflow_lineage_dags.py").parent),
                "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
                "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
                "AIRFLOW__CORE__PARALLELISM": "2",
            }
        )
        peer.run("airflow", "db", "migrate")
        peer.run("airflow", "dags", "reserialize")
        peer.serve("airflow", "api-server", "--host", "127.0.0.1", "--port", port)
        peer.wait_for("/api/v2/version", f"http://127.0.0.1:{port}")
        peer.serve("sh", "-ec", peer.recipe("Airflow", "sh") + "exec airflow scheduler --skip-serve-logs")
        for dag in ["retries", "retries", "cleans_up", "cleans_up"]:
            peer.run("airflow", "dags", "trigger", dag)

        deadline = time.monotonic() + SECONDS_TO_START
        while len(peer.syncs()) < 4 and time.monotonic() < deadline:
            time.sleep(1)
        failed_tasks = sorted(sync.get("error", "").partition(":")[0] for sync in peer.syncs())
        if failed_tasks != ["", "", "cleans_up.load", "cleans_up.load"]:
            peer.fail(f"expected two successes and two failures that name their task, and found {peer.syncs()}")
        peer.expect(("failures", "cleans_up", None))
