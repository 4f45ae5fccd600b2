"""Dagster's web server, with the daemon that takes runs off the queue."""

from harness import Peer


def start(peer: Peer) -> None:
    peer.configure({"DAGSTER_HOME": str(peer.home), "DAGSTER_DISABLE_TELEMETRY": "1"})
    (peer.home / "dagster.yaml").write_text("telemetry:\n  enabled: false\n")
    jobs = peer.add_jobs("dagster_jobs.py")
    peer.serve("dagster", "dev", "--python-file", jobs, "--host", "127.0.0.1", "--port", peer.port)
    peer.wait_for("/server_info")


if __name__ == "__main__":
    Peer("dagster", "dagster-webserver==1.13.28").test(start)
