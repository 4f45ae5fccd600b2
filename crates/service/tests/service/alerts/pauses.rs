//! A pause is told once, and so is its end.

use serde_json::json;
use tidemark_service::MonitorState;

use super::*;
use crate::custom::shop::{WAREHOUSE, at};

tidemark_store::on_both_databases!(
    the_last_credit_pauses_every_monitor_at_once_with_one_message,
    a_deleted_warehouse_is_told_and_so_is_its_return,
    a_pause_under_a_mute_is_told_when_the_mute_ends,
    a_monitor_that_is_switched_off_has_not_resumed,
);

const PAUSED: &str = "monitor.paused";
const RESUMED: &str = "monitor.resumed";

async fn the_last_credit_pauses_every_monitor_at_once_with_one_message(backend: Backend) {
    let (shop, wires) = wired_shop(backend).await;
    shop.watch("daily", &gauge(json!({"schedule": "daily", "daily_at": "23:00"}))).await;
    shop.service.set_budget(&shop.admin, Some(3)).await.unwrap();
    shop.work_at(at(0, 1, 0)).await;
    assert_eq!(shop.state("daily").await, MonitorState::Paused);
    assert_eq!(shop.service.overdue(&shop.admin).await.unwrap().out_of_credits_until, Some(at(16, 0, 0)));
    let message = only(posted(&shop, &wires.hook).await);
    assert_eq!(message["data"]["title"], "2 monitors paused");

    shop.work_at(at(1, 0, 0)).await;
    wires.expect(&shop, &[], 0).await;
    shop.service.set_budget(&shop.admin, Some(100)).await.unwrap();
    wires.expect(&shop, &[RESUMED], 0).await;
    assert_eq!(shop.state("daily").await, MonitorState::Ok);
}

async fn a_deleted_warehouse_is_told_and_so_is_its_return(backend: Backend) {
    let (shop, wires) = wired_shop(backend).await;
    shop.service.delete_warehouse(&shop.admin, WAREHOUSE).await.unwrap();
    wires.expect(&shop, &[PAUSED], 0).await;
    wires.expect(&shop, &[], 0).await;
    shop.service.create_warehouse(&shop.admin, shop.settings()).await.unwrap();
    wires.expect(&shop, &[RESUMED], 0).await;
}

async fn a_pause_under_a_mute_is_told_when_the_mute_ends(backend: Backend) {
    let (shop, wires) = wired_shop(backend).await;
    mute(&shop, "high", None, Some(MuteSpan::Hour)).await;
    shop.service.set_budget(&shop.admin, Some(0)).await.unwrap();
    wires.expect(&shop, &[], 0).await;
    wait(&shop, 3600);
    wires.expect(&shop, &[PAUSED], 0).await;
}

async fn a_monitor_that_is_switched_off_has_not_resumed(backend: Backend) {
    let (shop, wires) = wired_shop(backend).await;
    shop.service.set_budget(&shop.admin, Some(0)).await.unwrap();
    wires.expect(&shop, &[PAUSED], 0).await;
    switch(&shop, "high", false).await;
    wires.expect(&shop, &[], 0).await;
}
