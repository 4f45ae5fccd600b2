"""Airflow 2's web server, with basic authentication, and its scheduler."""

from harness import Peer


def start(peer: Peer) -> None:
    peer.configure(
        {
            "AIRFLOW_HOME": str(peer.home),
            "AIRFLOW__API__AUTH_BACKENDS": "airflow.api.auth.backend.basic_auth",
            "AIRFLOW__API__MAXIMUM_PAGE_LIMIT": "3",
            "AIRFLOW__CORE__DAGS_FOLDER": str(peer.add_jobs("airflow_dags.py").parent),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "false",
            "AIRFLOW__WEBSERVER__WORKERS": "1",
        }
    )
    peer.run("airflow", "db", "migrate")
    peer.run("airflow", "sync-perm")
    person = ["--firstname", "Tidemark", "--lastname", "Tests", "--email", "tests@example.com"]
    login = ["--username", peer.user, "--password", peer.secret]
    peer.run("airflow", "users", "create", "--role", "User", *person, *login)
    peer.run("airflow", "dags", "reserialize")
    peer.serve("airflow", "webserver", "--hostname", "127.0.0.1", "--port", peer.port)
    peer.serve("airflow", "scheduler", "--skip-serve-logs")
    peer.wait_for("/api/v1/version")


if __name__ == "__main__":
    Peer("airflow2", "apache-airflow==2.11.0").test(start)
