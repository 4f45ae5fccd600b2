"""A dbt project on DuckDB, through `tidemark report` and through dbt-ol."""

from recipes import HEALTHY_RUNS, loader

FILES = {
    "dbt_project.yml": "{name: shop, profile: shop, on-run-end: '{{ audit() }}'}",
    "macros/audit.sql": """{% macro audit() %}
        {% if execute and var('audit', false) %}{{ exceptions.raise_compiler_error('No audit table') }}{% endif %}
    {% endmacro %}""",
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
        recipe = peer.recipe("dbt", "sh").rstrip()
        (peer.home / "seeds/orders.csv").write_text("total\n5\n")
        peer.shell(f"{recipe} --sample '3 days'")
        peer.shell(f"{recipe} --event-time-start 2026-01-01 --event-time-end 2026-01-03")
        peer.expect()

        peer.shell(f"{recipe} --select tag:none")
        peer.expect(("volume", "my-project", "orders"))

        # The hook fails once the models have succeeded, and the file lists only those.
        for _ in range(2):
            peer.shell(recipe.replace("my-project", "hooked") + " --vars '{audit: true}'", fails=True)
        (peer.home / "models/revenue.sql").write_text("SELECT price FROM {{ ref('orders') }}")
        for heading in ["dbt", "dbt-ol"] * 2:
            peer.shell(peer.recipe(heading, "sh"), fails=True)
        failures = [("failures", connection, None) for connection in ("my-project", "dbt-run-shop", "hooked")]
        peer.expect(("volume", "my-project", "orders"), *failures)
