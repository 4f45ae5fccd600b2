"""A dbt project on DuckDB, through `tidemark report` and through dbt-ol."""

from recipes import HEALTHY_RUNS, loader

FILES = {
    "dbt_project.yml": "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}",
    "models/revenue.sql": "SELECT sum(total) AS revenue FROM {{ ref('orders') }}",
    "seeds/orders.csv": "total\n" + "5\n" * 500,
}

if __name__ == "__main__":
    # Installing dbt-core 1.12 downloads a parser from outside PyPI.
    with loader("dbt", "dbt-core==1.11.16", "dbt-duckdb==1.11.1", "openlineage-dbt==1.54.0") as peer:
        for name, text in FILES.items():
            (peer.home / name).parent.mkdir(exist_ok=True)
            (peer.home / name).write_text(text)
        for _ in range(HEALTHY_RUNS):
            peer.shell(peer.recipe("dbt", "sh"))
        peer.expect()

        (peer.home / "seeds/orders.csv").write_text("total\n5\n")
        peer.shell(peer.recipe("dbt", "sh"))
        (peer.home / "models/revenue.sql").write_text("SELECT price FROM {{ ref('orders') }}")
        for heading in ["dbt", "dbt-ol"] * 2:
            peer.shell(peer.recipe(heading, "sh"), fails=True)
        failures = [("failures", connection, None) for connection in ("my-project", "dbt-run-shop")]
        peer.expect(("volume", "my-project", "orders"), *failures)
