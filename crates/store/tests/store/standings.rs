//! Standings and their tallies are kept by shortcuts and triggers, and must equal what summing up afresh gives.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tidemark_core::{Lookback, Mark, Point, Unit, Verdict};
use tidemark_store::{
    Asset, AssetKind, Changed, EnvironmentId, MonitorId, NewPoint, Outcome, Override, StandingFilter, StoredSeries,
    scratch::Backend,
};

use crate::upgrade::upgraded;

tidemark_store::on_both_databases!(
    any_changes_leave_them_as_summing_up_would,
    points_keep_their_marks_and_go_with_their_series
);

const PRODUCTION: EnvironmentId = EnvironmentId(1);
const VOLUME: MonitorId = MonitorId(1);
const ROWS: &str = "INSERT INTO monitors (environment_id, slug, kind, name) VALUES (1, 'volume', 'volume', 'Volume')";
const OUTCOMES: [Outcome; 4] = [Outcome::Ok, Outcome::Learning, Outcome::Alerting, Outcome::NotReported];

async fn any_changes_leave_them_as_summing_up_would(backend: Backend) {
    let (_scratch, store) = upgraded(backend, ROWS).await;
    let (mut db, mut roots, mut series) = (store.write().await.unwrap(), Vec::new(), Vec::new());
    for name in ["e", "b", "d", "a", "c"] {
        let root = db.add_asset(PRODUCTION, AssetKind::Connection, None, name).await.unwrap();
        let streams = db.add_streams(&root, &["orders", "users"]).await.unwrap();
        let new = Vec::from_iter(streams.iter().map(|stream| StoredSeries::new(VOLUME, stream, Unit::Count)));
        series.extend(db.add_all_series(&new).await.unwrap());
        roots.push(root);
    }
    db.commit().await.unwrap();
    let ids = Vec::from_iter(roots.iter().map(|root| root.id));
    let monitor = store.read().monitor(VOLUME).await.unwrap().unwrap();

    let mut seed = 1_u64;
    let mut below = |end: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % end
    };
    for round in 0..120 {
        let (mut db, root, one) = (store.write().await.unwrap(), &mut roots[below(5)], &mut series[below(10)]);
        let before = one.clone();
        match below(10) {
            0 => {
                let after = Asset { archived: !root.archived, ..root.clone() };
                let before = std::mem::replace(root, after.clone());
                db.save_changed_assets(vec![Changed { before, after }]).await.unwrap();
            }
            1 => {
                let enabled = [None, Some(false), Some(true)][below(3)];
                db.save_override(Override { monitor_id: VOLUME, root_id: root.id, enabled, ..Override::default() })
                    .await
                    .unwrap();
            }
            2 => one.enabled = !one.enabled,
            3 | 4 => one.outcome = OUTCOMES[below(4)],
            _ => one.checked_at = Timestamp::from_second(round + below(30) as i64).ok(),
        }
        db.save_changed_series(vec![Changed { before, after: one.clone() }]).await.unwrap();
        db.commit().await.unwrap();

        let mut db = store.read();
        assert_eq!(db.series(one.id).await.unwrap().as_ref(), Some(&*one));
        let mut kept = db.standings_on(&ids).await.unwrap();
        kept.sort_by_key(|standing| standing.root_name.clone());
        let mut counted = BTreeMap::new();
        for each in &kept {
            let apart = each.enabled.map(|_| each.root_id);
            counted.entry((each.outcome.as_str(), apart)).or_insert((each.root_id, 0)).1 += 1;
        }
        let tallies = db.tallies(PRODUCTION, None).await.unwrap();
        let tallied = tallies.iter().map(|it| {
            ((it.first.outcome.as_str(), it.first.enabled.map(|_| it.first.root_id)), (it.first.root_id, it.roots))
        });
        assert_eq!(BTreeMap::from_iter(tallied), counted, "round {round}");
        let last_check = kept.iter().filter_map(|standing| standing.checked_at).max();
        assert!(tallies.iter().all(|tally| tally.checked_at == last_check), "round {round}");

        let mut worst = async |skip, limit| {
            db.worst_standings(&monitor, Timestamp::UNIX_EPOCH, &StandingFilter { name_contains: None, skip }, limit)
                .await
                .unwrap()
        };
        let in_pages = [worst(0, 2).await, worst(2, 2).await, worst(4, 2).await].concat();
        assert_eq!((in_pages.len(), &in_pages), (kept.len(), &worst(0, 9).await), "round {round}");

        let mut db = store.write().await.unwrap();
        db.save_assets(&roots).await.unwrap();
        db.commit().await.unwrap();
        let mut afresh = store.read().standings_on(&ids).await.unwrap();
        afresh.sort_by_key(|standing| standing.root_name.clone());
        assert_eq!(kept, afresh, "round {round}");
    }
}

async fn points_keep_their_marks_and_go_with_their_series(backend: Backend) {
    let (_scratch, store) = upgraded(backend, ROWS).await;
    let mut db = store.write().await.unwrap();
    let root = db.add_asset(PRODUCTION, AssetKind::Connection, None, "shop").await.unwrap();
    let new = StoredSeries { first_at: Some(Timestamp::UNIX_EPOCH), ..StoredSeries::new(VOLUME, &root, Unit::Count) };
    let series = db.add_series(new).await.unwrap();
    let marks = [(0, None), (1, Some(Mark::Confirmed)), (2, Some(Mark::NewNormal)), (3, Some(Mark::NotAnomaly))];
    let points = marks.map(|(second, mark)| {
        let (at, (low, high, baseline, median)) = (Timestamp::from_second(second).unwrap(), Default::default());
        Point { at, value: 0.0, verdict: Verdict::Alerting, low, high, baseline, median, mark }
    });
    db.add_points(&points.map(|point| NewPoint { series: series.id, sync: None, anomaly: None, point })).await.unwrap();

    let history = db.histories(&[&series], Lookback::NONE, points[0].at, points[3].at).await.unwrap();
    assert_eq!(history[&series.id], points[..3]);
    db.delete_monitor(VOLUME).await.unwrap();
    assert_eq!(db.points_around(series.id, points[0].at, 9, 9).await.unwrap(), []);
}
