"""Airflow 3's API server and scheduler. `airflow standalone` would serve logs to the network."""

import json

from harness import Peer


def start(peer: Peer) -> None:
    passwords = peer.home / "passwords.json"
    passwords.write_text(json.dumps({peer.user: peer.secret}))
    peer.configure(
        {
            "AIRFLOW_HOME": str(peer.home),
            "AIRFLOW__API__BASE_URL": peer.url,
            "AIRFLOW__CORE__DAGS_FOLDER": str(peer.add_jobs("airflow_dags.py").parent),
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{peer.url}/execution/",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__PARALLELISM": "2",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"{peer.user}:user",
            # Smaller than the list of DAGs and than what Tidemark asks for, to try paging.
            "AIRFLOW__API__MAXIMUM_PAGE_LIMIT": "3",
        }
    )
    peer.run("airflow", "db", "migrate")
    peer.run("airflow", "dags", "reserialize")
    peer.serve("airflow", "api-server", "--host", "127.0.0.1", "--port", peer.port)
    peer.serve("airflow", "scheduler", "--skip-serve-logs")
    peer.wait_for("/api/v2/version")


if __name__ == "__main__":
    Peer("airflow3", "apache-airflow==3.3.2").test(start)
