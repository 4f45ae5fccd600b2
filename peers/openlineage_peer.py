"""OpenLineage's Python client, plain and with gzip."""

from recipes import HEALTHY_RUNS, loader

if __name__ == "__main__":
    with loader("openlineage", "openlineage-python==1.56.0") as peer:
        job = "import sys\ndef load():\n    return int(sys.argv[1])\n"
        (peer.home / "job.py").write_text(job + peer.recipe("OpenLineage", "python"))
        settings = peer.recipe("OpenLineage", "sh")
        for _ in range(HEALTHY_RUNS):
            peer.shell(f"{settings}python job.py 5000")
        peer.expect()

        gzip = {"TYPE": "http", "URL": peer.url, "COMPRESSION": "gzip", "AUTH__TYPE": "api_key"}
        peer.configure({f"OPENLINEAGE__TRANSPORT__{key}": value for key, value in gzip.items()})
        peer.shell(f"OPENLINEAGE__TRANSPORT__AUTH__APIKEY={peer.reporter} python job.py 0")
        for _ in range(2):
            peer.shell(f"{settings}OPENLINEAGE__TRANSPORT__AUTH__APIKEY={peer.reporter} python job.py many", fails=True)
        peer.expect(("volume", "my-job", "orders"), ("failures", "my-job", None))
