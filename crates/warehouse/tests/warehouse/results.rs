use futures::future::join_all;
use serde_json::json;
use tidemark_warehouse::{Cell, Measure, with_now};

use crate::fixture::*;

on_both_engines!(
    values_are_numbers_no_data_or_errors,
    previews_are_typed_and_bounded,
    catalog_names_work_in_sql,
    columns_of_one_name_are_told_apart,
    a_time_as_the_value_says_how_to_get_seconds,
    whole_numbers_past_2_to_the_53_are_rounded,
    a_column_holds_numbers_if_a_check_could_read_it,
    now_is_an_instant_in_the_targets_zone,
    a_thousand_queries_each_get_their_own_answer,
    hanging_queries_hold_up_no_other,
);

async fn values_are_numbers_no_data_or_errors(engine: Engine) {
    let shop = Warehouse::new(engine, ORDERS).await;
    for (sql, expected) in [
        ("SELECT id AS v FROM orders WHERE false", None),
        ("SELECT NULL AS v", None),
        ("SELECT 0 AS v;", Some(0.0)),
        ("SELECT 20.01::DECIMAL(10, 2) AS v -- last", Some(20.01)),
        ("SELECT 0.31::FLOAT4 AS v; /* done; */", Some(0.31)),
        ("SELECT ' 100 ' AS v", Some(100.0)),
        ("SELECT true AS v", Some(1.0)),
        ("SELECT 100000000000000000000000 AS v", Some(1e23)),
        ("SELECT 7 AS other, id AS v FROM orders ORDER BY id DESC", Some(5.0)),
    ] {
        assert_eq!(shop.value(&of_query(sql)).await, Ok(expected), "{sql}");
    }
    for (sql, cause) in [
        ("SELECT 'NaN'::FLOAT8 AS v", "not a finite number"),
        ("SELECT 'Infinity'::FLOAT8 AS v", "not a finite number"),
        ("SELECT 'n/a' AS v", "column \"v\" gave \"n/a\""),
        ("SELECT DATE '2026-03-14' AS v", "not a number"),
        ("SELECT id, amount FROM orders", "no column \"v\"; its columns are: id, amount"),
        ("SELECT id, amount FROM orders WHERE false", "its columns are: id, amount"),
        ("SELECT v FROM nowhere", "nowhere"),
    ] {
        assert_failed(shop.value(&of_query(sql)).await, cause);
    }
}

async fn previews_are_typed_and_bounded(engine: Engine) {
    let shop = Warehouse::new(engine, ORDERS).await;
    let sql = "SELECT 9007199254740993, 1.50, '7', false, NULL, 'NaN'::FLOAT8, DATE '2026-03-14'";
    let table = shop.query(sql).await.unwrap();
    assert_eq!(table.rows[0][1], Cell::Number(1.5, "1.50".into()));
    let nan = if engine == Engine::DuckDb { "nan" } else { "NaN" };
    assert_eq!(json!(table.rows), json!([[9007199254740993_i64, 1.5, "7", false, null, nan, "2026-03-14"]]));

    for (most_rows, truncated) in [(0, true), (4, true), (5, false)] {
        let table = shop.runner.query(&shop.target, "SELECT * FROM orders", most_rows).await.unwrap();
        assert_eq!((table.columns.len(), table.rows.len(), table.truncated), (3, most_rows, truncated));
    }
    let wide = "SELECT repeat('x', 20000) FROM generate_series(1, 2000)";
    let table = shop.runner.query(&shop.target, wide, usize::MAX).await.unwrap();
    assert!(table.truncated && table.rows.len() < 2000);
    assert_eq!(table.rows[0][0].to_string(), "x".repeat(10_000) + "…");
}

async fn catalog_names_work_in_sql(engine: Engine) {
    let setup = r#"CREATE TABLE "Order-Items" ("Unit Price" INTEGER, "group" INTEGER);
                   CREATE SCHEMA sales; CREATE VIEW sales.totals AS SELECT 1 AS n"#;
    let shop = Warehouse::new(engine, setup).await;
    let mut seen = Vec::new();
    for table in shop.runner.catalog(&shop.target).await.unwrap() {
        for (column, kind) in &table.columns {
            shop.value(&of_table(&table.name, &format!("sum({column})"), None)).await.unwrap();
            seen.push(format!("{} {column} {}", table.name, kind.to_lowercase()));
        }
    }
    assert_eq!(
        seen,
        [r#""Order-Items" "Unit Price" integer"#, r#""Order-Items" "group" integer"#, "sales.totals n integer"]
    );
}

async fn now_is_an_instant_in_the_targets_zone(engine: Engine) {
    let shop = Warehouse::new(engine, ORDERS).await;
    let sql = with_now("SELECT date_trunc('day', {{now}} - INTERVAL '1 hour')", as_of().now);
    let utc = tidemark_warehouse::Target { zone: jiff::tz::TimeZone::UTC, ..shop.target.clone() };
    let (in_tokyo, in_utc) = tokio::join!(shop.text(&sql), shop.runner.query(&utc, &sql, 1));
    assert_eq!(in_tokyo, "2026-03-14 00:00:00+09");
    assert_eq!(in_utc.unwrap().rows[0][0].to_string(), "2026-03-13 00:00:00+00");
}

async fn a_thousand_queries_each_get_their_own_answer(engine: Engine) {
    let shop = &Warehouse::new(engine, ORDERS).await;
    let ask = |n| async move { shop.value(&of_query(&format!("SELECT count(*) + {n} AS v FROM orders"))).await };
    for (n, value) in join_all((0..1000).map(ask)).await.into_iter().enumerate() {
        assert_eq!(value, Ok(Some(n as f64 + 5.0)));
    }
}

async fn hanging_queries_hold_up_no_other(engine: Engine) {
    let shop = Warehouse::new(engine, ORDERS).await;
    let hang = if engine == Engine::DuckDb { "SELECT sleep_ms(1000000)" } else { "SELECT pg_sleep(1000)" };
    tokio::select! {
        biased;
        _ = futures::future::select_all((0..8).map(|_| Box::pin(shop.query(hang)))) => panic!("one of them ended"),
        counts = join_all((0..50).map(|_| shop.text("SELECT count(*) FROM orders"))) => assert_eq!(counts, ["5"; 50]),
    }
    let endless = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r";
    assert_failed(shop.runner.query(&shop.within(300), endless, 1).await, "time limit of 0.3 s");
    assert_eq!(shop.text("SELECT count(*) FROM orders").await, "5");
}

async fn columns_of_one_name_are_told_apart(engine: Engine) {
    let shop = Warehouse::new(engine, ORDERS).await;
    let sql = "SELECT count(*) AS count, count(country) AS count FROM orders";
    let mut values = Vec::new();
    for (column, _) in shop.query(sql).await.unwrap().columns {
        let value = shop.value(&Measure::Query { sql: sql.into(), column: column.clone() }).await;
        values.push(format!("{column} {}", value.unwrap().unwrap()));
    }
    assert_eq!(values, ["count 5", "count_1 4"]);
}

async fn a_time_as_the_value_says_how_to_get_seconds(engine: Engine) {
    let shop = Warehouse::new(engine, ORDERS).await;
    for time in ["INTERVAL '90 minutes'", "TIME '01:30'", "TIMESTAMP '2026-03-14 01:30'", "now()", "current_date"] {
        assert_failed(shop.value(&of_query(&format!("SELECT {time} AS v"))).await, "extract(epoch FROM");
        assert_failed(shop.value(&of_table("orders", &format!("max({time})"), None)).await, "extract(epoch FROM");
    }
    let advised = of_table("orders", "extract(epoch FROM {{now}} - max(TIMESTAMPTZ '2026-03-13 21:30:00+00'))", None);
    assert_eq!(shop.value(&advised).await, Ok(Some(5400.0)));
}

async fn whole_numbers_past_2_to_the_53_are_rounded(engine: Engine) {
    let shop = Warehouse::new(engine, ORDERS).await;
    for (exact, read) in [(9_007_199_254_740_991_i64, 9_007_199_254_740_991), (9_007_199_254_740_993, 1_i64 << 53)] {
        let value = shop.value(&of_query(&format!("SELECT {exact} AS v"))).await.unwrap();
        assert_eq!(value.map(|value| value as i64), Some(read));
    }
}

async fn a_column_holds_numbers_if_a_check_could_read_it(engine: Engine) {
    let shop = Warehouse::new(engine, ORDERS).await;
    let sql = "SELECT amount, id > 1, '7', NULL::INTEGER, country, NULL::TEXT, now() FROM orders";
    let table = shop.query(sql).await.unwrap();
    let held: Vec<bool> = (0..7).map(|column| table.holds_numbers(column)).collect();
    assert_eq!(held, [true, true, true, true, false, false, false]);
}
