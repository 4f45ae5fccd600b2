use serde_json::json;
use tidemark_service::{CommandPipeline, MonitorState};
use tidemark_store::scratch::Backend;

use super::{script, spent, start};
use crate::{
    custom::shop::{Shop, at, gauge},
    team::{Team, only, refusal},
};

tidemark_store::on_both_databases!(
    custom_monitors_pause_at_the_limit_and_resume,
    starts_at_once_cannot_pass_the_budget,
    built_in_monitors_go_on,
);

async fn custom_monitors_pause_at_the_limit_and_resume(backend: Backend) {
    let shop = Shop::new(backend).await;
    shop.watch("gauge", &gauge(json!({}))).await;
    assert_eq!(spent(&shop).await, 1);
    shop.service.set_budget(&shop.admin, Some(2)).await.unwrap();
    assert_eq!(shop.state_with("gauge", "10", at(0, 1, 0)).await, MonitorState::Paused);
    assert_eq!(shop.state_with("gauge", "30", at(0, 2, 0)).await, MonitorState::Paused);
    assert!(shop.reason("gauge").await.contains("budget of 2 is spent. It resumes on 1 April"));

    shop.service.set_budget(&shop.admin, Some(3)).await.unwrap();
    assert_eq!(shop.state_with("gauge", "30", at(0, 2, 1)).await, MonitorState::Paused);
    assert_eq!(shop.rail_count().await, 1);
    assert_eq!(shop.state_with("gauge", "10", at(15, 23, 0)).await, MonitorState::Paused);
    assert_eq!(shop.state_with("gauge", "10", at(16, 0, 0)).await, MonitorState::Ok);

    let march = shop.service.credits(&shop.admin, Some("2026-03")).await.unwrap();
    assert_eq!(march.months, [("2026-04".to_owned(), 1), ("2026-03".to_owned(), 3)]);
    assert_eq!(only(march.uses).times, 3);
    assert_eq!(refusal(shop.service.credits(&shop.admin, Some("March")).await), 422);
}

async fn starts_at_once_cannot_pass_the_budget(backend: Backend) {
    let mut team = Team::new(backend).await;
    let priced = |environment: &str| CommandPipeline {
        environment: environment.to_owned(),
        price: Some(3),
        ..script(&format!("in {environment}"), "true")
    };
    team.restart_with_commands(vec![priced("production"), priced("staging")]).await;
    let (staging, second) = (team.add_environment("staging").await, team.second_process().await);
    team.service.set_budget(&team.admin, Some(20)).await.unwrap();
    let staged = team.service.find_pipeline(&staging, "in staging").await.unwrap();
    let own = team.service.find_pipeline(&team.admin, "in production").await.unwrap();
    start(&team, "in production").await;
    second.start_run(&staging, staged).await.unwrap();

    let starts = (0..8).flat_map(|_| [team.service.start_run(&team.admin, own), second.start_run(&staging, staged)]);
    let refusals: Vec<_> = futures::future::join_all(starts).await.into_iter().filter_map(Result::err).collect();
    assert_eq!((refusals.len(), spent(&team).await), (12, 18));
    assert!(refusals.iter().all(|it| it.to_string().ends_with("costs 3 credits, and this month's budget has 2 left.")));

    let outsider = team.person(&staging, "admin").await;
    let seen = team.service.credits(&outsider, None).await.unwrap();
    assert!(!format!("{seen:?}").contains("production"));
    assert_eq!(seen.elsewhere + only(seen.uses).credits, 18);
    assert_eq!(refusal(team.service.set_budget(&outsider, None).await), 403);
    assert_eq!(refusal(team.service.set_budget(&team.admin, Some(-1)).await), 422);
}

async fn built_in_monitors_go_on(backend: Backend) {
    let team = Team::with_history(backend, 10_000).await;
    team.service.set_budget(&team.admin, Some(0)).await.unwrap();
    team.bad_load(35, 0).await;
    assert_eq!((team.state("volume").await, spent(&team).await), (MonitorState::Alerting, 0));
}
