//! Noticing that Tidemark itself is behind.

use tidemark_service::Overdue;

use super::{receiver::Reply, *};

tidemark_store::on_both_databases!(a_check_is_overdue_until_it_is_done, a_message_is_overdue_until_it_arrives);

async fn counts(team: &Team) -> (i64, i64) {
    let Overdue { checks, messages, .. } = team.service.overdue(&team.admin).await.unwrap();
    (checks.count, messages.count)
}

async fn a_check_is_overdue_until_it_is_done(backend: Backend) {
    let (shop, _) = wired_shop(backend).await;
    shop.clock.set(shop.summary("high").await.next_check_at.unwrap());
    wait(&shop, 5 * 60);
    assert_eq!(counts(&shop).await, (0, 0));
    wait(&shop, 2 * 60);
    assert_eq!(counts(&shop).await, (1, 0));
    assert!(shop.service.confirm_working().await.is_err());
    shop.service.work().await.unwrap();
    assert_eq!(counts(&shop).await, (0, 0));
}

async fn a_message_is_overdue_until_it_arrives(backend: Backend) {
    let (team, wires) = wired(backend).await;
    wires.hook.reply([Reply::Status(500)]);
    team.bad_load(35, 0).await;
    team.service.work().await.unwrap();
    assert_eq!(counts(&team).await, (0, 0));
    wait(&team, 6 * 60);
    assert_eq!(counts(&team).await, (0, 1));
    team.service.work().await.unwrap();
    assert_eq!(counts(&team).await, (0, 0));
}
