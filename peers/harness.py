"""Installs a real tool, serves it on loopback, and runs a command beside it.

The command is this program's arguments. It finds the tool through PEER_URL, PEER_USER and
PEER_SECRET. PEER_RECEIPTS names a file to which the job `succeeds` adds a line on each run.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

HERE = Path(__file__).resolve().parent
FOLDER = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent / "target")).resolve() / "peers"
# The newest that every peer supports. uv fetches it if the machine lacks it.
PYTHON = "3.11"
SECONDS_TO_START = 300
SECONDS_TO_STOP = 20


class Peer:
    """One tool, with a virtual environment that is kept and a home folder that is not."""

    def __init__(self, name: str, *requirements: str) -> None:
        self.name = name
        self.venv = FOLDER / name / "venv"
        self.home = FOLDER / name / "home"
        self.log = self.home / "peer.log"
        install(self.venv, requirements)
        shutil.rmtree(self.home, ignore_errors=True)
        self.home.mkdir()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.user = "tidemark"
        self.secret = secrets.token_hex(16)
        # Nothing is inherited, so that a developer's own settings cannot point it at a real server.
        self.environment = {
            "PATH": f"{self.venv / 'bin'}{os.pathsep}{os.defpath}",
            "HOME": str(self.home),
            "DO_NOT_TRACK": "1",
            "PEER_RECEIPTS": str(self.home / "receipts"),
        }
        self.servers: list[subprocess.Popen[bytes]] = []

    def configure(self, settings: Mapping[str, str]) -> None:
        self.environment.update(settings)

    def add_jobs(self, file: str) -> Path:
        """Copies a file of `jobs` into a folder of its own, since tools write beside it."""
        (self.home / "jobs").mkdir(exist_ok=True)
        return Path(shutil.copy(HERE / "jobs" / file, self.home / "jobs"))

    def run(self, *command: object) -> None:
        process = self.serve(*command)
        if process.wait() != 0:
            self.fail(f"{command[0]} failed")
        self.servers.remove(process)

    def serve(self, *command: object) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            server = subprocess.Popen(
                [str(word) for word in command],
                cwd=self.home,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.servers.append(server)
        return server

    def wait_for(self, path: str, server_url: str | None = None) -> None:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        deadline = time.monotonic() + SECONDS_TO_START
        while time.monotonic() < deadline:
            if any(server.poll() is not None for server in self.servers):
                self.fail("a server stopped")
            with suppress(OSError), direct.open((server_url or self.url) + path, timeout=10):
                return
            time.sleep(1)
        self.fail(f"{path} did not answer")

    def fail(self, cause: str) -> NoReturn:
        sys.exit(f"{self.name}: {cause}. See {self.log}")

    def test(self, start: Callable[["Peer"], None]) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self.fail("interrupted"))
        try:
            print(f"Starting {self.name} at {self.url}", flush=True)
            start(self)
            environment = os.environ | {
                "PEER_URL": self.url,
                "PEER_USER": self.user,
                "PEER_SECRET": self.secret,
                "PEER_RECEIPTS": self.environment["PEER_RECEIPTS"],
            }
            if subprocess.run(sys.argv[1:], env=environment, check=False).returncode != 0:
                self.fail("the test failed")
        finally:
            for server in reversed(self.servers):
                stop(server)


def install(venv: Path, requirements: tuple[str, ...]) -> None:
    stamp = venv / "requirements.txt"
    wanted = "\n".join(requirements)
    if stamp.exists() and stamp.read_text() == wanted:
        return
    uv = FOLDER / "uv" / "bin" / "uv"
    if not uv.exists():
        subprocess.run([sys.executable, "-m", "venv", FOLDER / "uv"], check=True)
        subprocess.run([uv.with_name("pip"), "install", "--quiet", "uv"], check=True)
    print("Installing", *requirements, flush=True)
    subprocess.run([uv, "venv", "--quiet", "--clear", "--python", PYTHON, venv], check=True)
    options = ["--quiet", "--compile-bytecode", "--python", str(venv)]
    subprocess.run([uv, "pip", "install", *options, *requirements], check=True)
    stamp.write_text(wanted)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def stop(server: subprocess.Popen[bytes]) -> None:
    """Ends the server's whole process group, first politely."""
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(server.pid, signal.SIGTERM)
        server.wait(SECONDS_TO_STOP)
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
    server.wait()
