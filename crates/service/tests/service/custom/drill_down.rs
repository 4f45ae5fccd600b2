//! Which groups moved the value, and what they are compared with.

use serde_json::{Value, json};
use tidemark_core::drill_down::{DrillDown, Ranking};
use tidemark_store::{on_both_databases, scratch::Backend};

use super::shop::{Shop, at, gauge, revenue};
use crate::team::only;

on_both_databases!(
    the_earlier_side_is_replayed,
    the_earlier_side_is_a_healthy_check_s_snapshot,
    with_no_earlier_side_the_largest_groups_show,
    an_average_names_the_group_that_moved_it,
    nulls_that_are_spread_evenly_are_all_alike,
    a_running_total_is_not_compared_with_another_time_of_day,
);

async fn drill_down(shop: &Shop, slug: &str) -> DrillDown {
    only(shop.anomalies(slug).await).drill_down.unwrap()
}

fn changes(ranking: &Ranking) -> Vec<(Option<&str>, Option<f64>)> {
    ranking.contributors.iter().map(|each| (each.group.as_deref(), each.change)).collect()
}

/// Has no time column, so it cannot be replayed.
fn all_orders(threshold: u32) -> Value {
    revenue(json!({
        "expression": "count(*)", "time_column": null, "window": null, "schedule": "1h",
        "rule": "below", "threshold": threshold, "dimensions": [{"name": "country"}],
    }))
}

async fn the_earlier_side_is_replayed(backend: Backend) {
    let shop = Shop::new(backend).await;
    shop.watch("revenue", &revenue(json!({"dimensions": [{"name": "country"}, {"name": "chanel"}]}))).await;
    shop.write(&format!(
        "DELETE FROM orders WHERE placed_at > '{}' AND (country = 'DE' OR country IS NULL);
         INSERT INTO orders VALUES ('{}', 'CH', 300)",
        at(0, 0, 0),
        at(0, 12, 0)
    ))
    .await;
    shop.work_at(at(0, 6, 0)).await;
    shop.work_at(at(1, 6, 0)).await;

    let DrillDown { compared_at, rankings } = drill_down(&shop, "revenue").await;
    assert_eq!(compared_at, Some(at(-6, 6, 0)));
    assert_eq!(changes(&rankings[0]), [(Some("DE"), Some(-1440.0)), (Some("CH"), Some(300.0)), (None, Some(-240.0))]);
    assert!(rankings[1].error.as_ref().unwrap().contains("chanel"));
}

async fn the_earlier_side_is_a_healthy_check_s_snapshot(backend: Backend) {
    let shop = Shop::new(backend).await;
    shop.watch("table", &all_orders(5000)).await;
    shop.save_query("Orders", "SELECT count(*) AS n FROM orders").await;
    let companion = json!({"name": "country", "sql": "SELECT country, count(*) FROM orders GROUP BY 1"});
    let saved = gauge(json!({"query": "Orders", "rule": "below", "threshold": 5000, "dimensions": [companion]}));
    shop.watch("query", &saved).await;
    shop.work_at(at(0, 1, 0)).await;
    shop.write("DELETE FROM orders WHERE country = 'FR'").await;
    shop.work_at(at(0, 2, 0)).await;

    for slug in ["table", "query"] {
        let DrillDown { compared_at, rankings } = drill_down(&shop, slug).await;
        assert_eq!(compared_at, Some(at(0, 0, 10)), "one snapshot a day");
        assert_eq!(changes(&rankings[0])[0], (Some("FR"), Some(-1920.0)));
    }
}

async fn with_no_earlier_side_the_largest_groups_show(backend: Backend) {
    let shop = Shop::new(backend).await;
    shop.write(&format!("INSERT INTO orders VALUES ('{}', 'FR', 1)", at(0, 0, 0))).await;
    shop.watch("orders", &all_orders(9000)).await;
    let DrillDown { compared_at, rankings } = drill_down(&shop, "orders").await;
    assert_eq!((compared_at, changes(&rankings[0])[0]), (None, (Some("FR"), None)));
}

async fn a_running_total_is_not_compared_with_another_time_of_day(backend: Backend) {
    let shop = Shop::new(backend).await;
    let companion = json!({"name": "country", "sql": "SELECT 'DE', n FROM gauge"});
    shop.add("so-far", &gauge(json!({"threshold": 500, "schedule": "6h", "dimensions": [companion]}))).await;
    for hour in (6..=54).step_by(6) {
        shop.state_with("so-far", &(10 * (hour % 24)).to_string(), at(0, hour, 0)).await;
    }
    shop.state_with("so-far", "900", at(2, 12, 0)).await;
    assert_eq!(drill_down(&shop, "so-far").await.compared_at, None);
}

/// The summary after `change` to a table of 100 sales in each of US and DE, all of 50.
async fn summary_after(backend: Backend, mut monitor: Value, change: &str) -> Option<String> {
    let shop = Shop::new(backend).await;
    shop.write(
        "DELETE FROM orders;
         INSERT INTO orders SELECT TIMESTAMPTZ '2020-01-01 00:00:00+00' + n * INTERVAL '1 second',
           CASE WHEN n <= 100 THEN 'US' ELSE 'DE' END, 50 FROM generate_series(1, 200) AS g(n)",
    )
    .await;
    for (key, value) in all_orders(0).as_object().unwrap() {
        monitor.as_object_mut().unwrap().entry(key).or_insert(value.clone());
    }
    shop.watch("sales", &monitor).await;
    shop.work_at(at(0, 1, 0)).await;
    shop.write(change).await;
    shop.work_at(at(0, 2, 0)).await;
    drill_down(&shop, "sales").await.summary()
}

async fn an_average_names_the_group_that_moved_it(backend: Backend) {
    let monitor = json!({"expression": "avg(total)", "threshold": 45});
    let change = "UPDATE orders SET total = 20 WHERE country = 'US';
                  UPDATE orders SET country = 'NZ', total = 45 WHERE placed_at = (SELECT max(placed_at) FROM orders)";
    assert_eq!(summary_after(backend, monitor, change).await.unwrap(), "Mostly country US (−15 on the whole)");
}

async fn nulls_that_are_spread_evenly_are_all_alike(backend: Backend) {
    let share = "100.0 * count(*) FILTER (WHERE total IS NULL) / count(*)";
    let monitor = json!({"expression": share, "rule": "above", "threshold": 5});
    let change = "UPDATE orders SET total = NULL WHERE CAST(extract(second FROM placed_at) AS INTEGER) % 3 = 0";
    assert_eq!(summary_after(backend, monitor, change).await.unwrap(), "By country, all alike");
}
