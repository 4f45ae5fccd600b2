//! Runs real DuckDB and PostgreSQL. The latter comes from `scripts/with-postgres`.

/// Makes a DuckDB test and a PostgreSQL test of each `async fn(Engine)`.
macro_rules! on_both_engines {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn duckdb() {
                super::$test(crate::fixture::Engine::DuckDb).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$test(crate::fixture::Engine::Postgres).await;
            }
        }
    )+};
}

mod fixture;
mod folders;
mod guards;
mod measures;
mod postgres;
mod postgres_connections;
mod results;
mod workers;
