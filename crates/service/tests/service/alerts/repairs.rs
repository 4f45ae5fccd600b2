//! What follows when an alert has started the pipeline that repairs it.

use serde_json::json;
use tidemark_service::MonitorState;

use super::*;
use crate::custom::shop::{at, patch, revenue};

#[tokio::test]
async fn the_monitor_is_checked_when_the_run_ends_and_the_message_says_that_the_day_is_repaired() {
    let shop = Shop::new(Backend::Sqlite).await;
    shop.watch("revenue", &revenue(json!({}))).await;
    let wires = Wires::to(&shop, "revenue").await;
    shop.write(&format!("INSERT INTO orders VALUES ('{}', 'DE', 9000)", at(-1, 12, 0))).await;
    shop.run_now("revenue").await;

    // The run is not started until the workers get to it, so this stands for its work.
    shop.write("DELETE FROM orders WHERE total = 9000").await;
    shop.service.work().await.unwrap();
    assert_eq!((shop.state("revenue").await, wires.repair.take().len()), (MonitorState::Ok, 1));
    let ending = wires.hook.take().pop().unwrap().text;
    assert!(ending.contains("The first bad window is repaired: on Sun 15 Mar the value is 2,400."), "{ending}");
}

#[tokio::test]
async fn an_edit_that_would_start_the_pipeline_says_so_first() {
    let (shop, _wires) = wired_shop(Backend::Sqlite).await;
    for (threshold, warning) in
        [(15, ""), (5, "It alerts at once, which starts “Re-sync” unless it is muted or cooling down.")]
    {
        let edit = patch(&gauge(json!({"threshold": threshold})));
        assert_eq!(shop.service.consequences_of_edit(&shop.admin, "high", &edit).await.unwrap().concat(), warning);
    }
}
