use futures::future::join_all;
use tidemark_core::custom::Window;
use tidemark_core::drill_down::{Aggregate, Group};
use tidemark_warehouse::Measure;

use crate::fixture::*;

on_both_engines!(
    each_kind_of_time_column_is_windowed_on_the_local_clock,
    tables_are_found_by_their_plain_names,
    an_expression_must_aggregate,
    a_bad_expression_fails_alone,
    a_hanging_expression_holds_up_no_other,
    groups_are_the_largest_hundred,
    groups_read_every_type_that_a_check_does,
    an_average_keeps_the_groups_with_most_rows,
    a_dimension_is_tried_without_reading_rows,
);

async fn each_kind_of_time_column_is_windowed_on_the_local_clock(engine: Engine) {
    let setup = "CREATE TABLE events AS
        SELECT n, local::DATE AS d, local::TIMESTAMP AS ts, (local || '+09')::TIMESTAMPTZ AS tz FROM (VALUES
            (1, '2026-03-12 23:59:59'), (2, '2026-03-13 00:00:00'), (4, '2026-03-14 00:00:00'),
            (8, '2026-03-14 07:00:00'), (16, '2026-03-14 08:00:00'), (32, '2026-03-15 00:00:00')) AS v(n, local)";
    let shop = Warehouse::new(engine, setup).await;
    for (window, by_time, by_date) in [
        (Window::Everything, 15.0, Some(31.0)),
        (Window::Today, 12.0, Some(28.0)),
        (Window::LastDay, 2.0, Some(2.0)),
        (Window::SinceLastCheck, 8.0, None),
    ] {
        for (column, expected) in [("ts", Some(by_time)), ("tz -- loaded", Some(by_time)), ("d", by_date)] {
            let measure = Measure::Table {
                table: "events".into(),
                expression: "sum(n) -- all".into(),
                filter: Some("n > 0 OR true -- every row".into()),
                time_column: Some(column.into()),
                window,
            };
            assert!(measure.replayable());
            assert_eq!(shop.value(&measure).await, Ok(expected), "{column} {window:?}");
            let shown = shop.query(&measure.sql(as_of(), &shop.target.zone)).await.unwrap();
            assert_eq!(shown.rows[0][0].to_string().parse().ok(), expected);
        }
    }
}

async fn tables_are_found_by_their_plain_names(engine: Engine) {
    let setup = r#"CREATE SCHEMA "Raw-Data"; CREATE TABLE "Raw-Data"."Order-Items" AS SELECT 1 AS n;
        CREATE TABLE "Users" AS SELECT 2 AS n; CREATE TABLE "order" AS SELECT 3 AS n; CREATE TABLE "a.b" AS SELECT 4 AS n"#;
    let shop = Warehouse::new(engine, setup).await;
    for (table, n) in [("Raw-Data.Order-Items", 1), ("Users", 2), ("order", 3), ("ORDER", 3), ("\"a.b\"", 4)] {
        assert_eq!(shop.value(&of_table(table, "max(n)", None)).await, Ok(Some(n.into())), "{table}");
    }
}

async fn an_expression_must_aggregate(engine: Engine) {
    let shop = Warehouse::new(engine, ORDERS).await;
    for expression in ["amount", "1", "abs(amount)", "count(*) OVER ()", "unnest(array_agg(id))"] {
        assert_failed(shop.value(&of_table("orders", expression, None)).await, "must be an aggregate");
    }
    assert_failed(shop.value(&of_table("orders", "abs(amount)", Some("id = 1"))).await, "must be an aggregate");
    let ranked = "count(*) + (SELECT max(r) FROM (SELECT row_number() OVER () AS r FROM orders) AS ranked)";
    assert_eq!(shop.value(&of_table("orders", ranked, None)).await, Ok(Some(10.0)));
}

async fn a_bad_expression_fails_alone(engine: Engine) {
    let shop = &Warehouse::new(engine, ORDERS).await;
    let together = async |expressions: &[&str]| {
        join_all(expressions.iter().map(|sql| async move { shop.value(&of_table("orders", sql, None)).await })).await
    };
    for bad in ["sum(nope)", "sum(country::INTEGER)", "abs(id)", "max(country)", "unnest(array_agg(id))"] {
        let values = together(&["count(*)", bad, "sum(amount)"]).await;
        assert_eq!((&values[0], &values[2]), (&Ok(Some(5.0)), &Ok(Some(-8.5))), "{bad}");
        assert_failed(values[1].clone(), "");
    }
    // Only a shared statement gives two expressions the same moment.
    let moment = match engine {
        Engine::DuckDb => "max(epoch_us(now()))",
        Engine::Postgres => "max(extract(epoch FROM now()))",
    };
    let values = together(&[moment, &format!("0 + {moment}")]).await;
    assert!(values[0].is_ok() && values[0] == values[1], "{values:?}");
}

async fn a_hanging_expression_holds_up_no_other(engine: Engine) {
    let shop = Warehouse::new(engine, ORDERS).await;
    let hang = if engine == Engine::DuckDb { "count(sleep_ms(1000000))" } else { "count(pg_sleep(1000))" };
    let (hang, count) = (of_table("orders", hang, None), of_table("orders", "count(*)", None));
    tokio::select! {
        biased;
        ended = shop.value(&hang) => panic!("{ended:?}"),
        count = shop.value(&count) => assert_eq!(count, Ok(Some(5.0))),
    }
}

async fn groups_are_the_largest_hundred(engine: Engine) {
    let shop = Warehouse::new(engine, ORDERS).await;
    let groups = async |measure: &Measure, dimension: &str| {
        let groups = shop.runner.groups(&shop.target, measure, dimension, as_of()).await?.groups;
        Ok(groups.iter().map(|group| format!("{:?} {}", group.key, group.value)).collect::<Vec<_>>())
    };
    let (table, query) = (of_table("orders", "sum(amount)", None), of_query("SELECT 1 AS v"));
    let expected = ["Some(\"FR\") -40", "Some(\"DE\") 30.5", "None 1"];
    assert_eq!(groups(&table, "upper(country) -- market").await.unwrap(), expected);
    assert_eq!(groups(&query, "SELECT country, sum(amount) FROM orders GROUP BY 1; -- x").await.unwrap(), expected);

    let many =
        groups(&query, "SELECT n, -n FROM generate_series(1, 5000) AS g(n) WHERE {{now}} IS NOT NULL").await.unwrap();
    assert_eq!((many.len(), many[0].as_str()), (100, "Some(\"5000\") -5000"));
    assert_failed(groups(&query, "SELECT 1").await, "two columns");
    assert_failed(groups(&query, "DELETE FROM orders").await, "only a query that reads");
    assert_failed(groups(&table, "country), (id").await, "bracket");
}

async fn groups_read_every_type_that_a_check_does(engine: Engine) {
    let shop = Warehouse::new(engine, ORDERS).await;
    for expression in ["bool_or(id > 0)", "max(' 1e3 ')", "max(id)::FLOAT4", "max(id)::SMALLINT", "avg(amount)"] {
        let measure = of_table("orders", expression, Some("id = 1"));
        let groups = shop.runner.groups(&shop.target, &measure, "country", as_of()).await.expect(expression).groups;
        assert_eq!(shop.value(&measure).await, Ok(Some(groups[0].value)), "{expression}");
    }
}

async fn an_average_keeps_the_groups_with_most_rows(engine: Engine) {
    let setup = "CREATE TABLE sales AS SELECT least(n, 150) AS shop, CASE WHEN n < 150 THEN 90 ELSE 1 END AS total
                 FROM generate_series(1, 199) AS g(n)";
    let shop = Warehouse::new(engine, setup).await;
    let companion = "SELECT shop, max(total), count(*) FROM sales GROUP BY 1";
    for (measure, dimension) in
        [(of_table("sales", "avg(total)", None), "shop"), (of_query("SELECT 1 AS v"), companion)]
    {
        let found = shop.runner.groups(&shop.target, &measure, dimension, as_of()).await.unwrap();
        assert_eq!(found.aggregate, Aggregate::Average);
        assert_eq!(found.groups.last(), Some(&Group { key: Some("150".into()), value: 1.0, rows: Some(50.0) }));
    }
}

async fn a_dimension_is_tried_without_reading_rows(engine: Engine) {
    let shop = Warehouse::new(engine, ORDERS).await;
    let measure = of_table("orders", "count(*)", None);
    let tried = async |dimension| shop.runner.try_dimension(&shop.target, &measure, dimension, as_of()).await;
    assert_failed(tried("contry").await, "contry");
    assert_eq!(tried("country::INTEGER").await, Ok(()));
}
