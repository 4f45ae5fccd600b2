"""A Prefect server with a password and CSRF protection, and a runner for its flows."""

from harness import Peer


def start(peer: Peer) -> None:
    login = f"{peer.user}:{peer.secret}"
    peer.configure(
        {
            "PREFECT_HOME": str(peer.home),
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
            "PREFECT_SERVER_API_AUTH_STRING": login,
            "PREFECT_SERVER_CSRF_PROTECTION_ENABLED": "true",
            "PREFECT_API_AUTH_STRING": login,
            "PREFECT_API_URL": f"{peer.url}/api",
            "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        }
    )
    peer.serve("prefect", "server", "start", "--host", "127.0.0.1", "--port", peer.port)
    peer.wait_for("/api/health")
    peer.serve("python", peer.add_jobs("prefect_flows.py"))


if __name__ == "__main__":
    Peer("prefect", "prefect==3.9.8").test(start)
