use std::collections::HashMap;

use jiff::Timestamp;
use tidemark_core::{Lookback, Mark, Point};

use crate::{
    Anomaly, AnomalyId, Db, Result, SeriesId, StoredSeries, SyncId,
    db::Conditions,
    record::{FromRow, Row},
};

const COLUMNS: &str = "at, value, verdict, low, high, baseline, memo, mark";
const COUNTED: &str = "(mark IS NULL OR mark <> 'not_anomaly')";
const SERIES_PER_QUERY: usize = 500;

#[derive(Debug, Clone)]
pub struct NewPoint {
    pub series: SeriesId,
    pub sync: Option<SyncId>,
    pub anomaly: Option<AnomalyId>,
    pub point: Point,
}

impl FromRow for Point {
    fn from_row(row: &Row, next: &mut usize) -> Result<Self> {
        let ((at, value, verdict), (low, high, baseline), memo, mark) = FromRow::from_row(row, next)?;
        Ok(Self { at, value, verdict, low, high, baseline, memo, mark })
    }
}

impl Db {
    pub async fn add_points(&mut self, points: &[NewPoint]) -> Result<()> {
        let rows = points.iter().map(|NewPoint { series, sync, anomaly, point }| {
            let Point { at, value, verdict, low, high, baseline, memo, mark } = point;
            params![series, sync.unwrap_or_default(), anomaly, at, value, verdict, low, high, baseline, memo, mark]
        });
        let head = format!("INSERT INTO points (series_id, origin, anomaly_id, {COLUMNS}) VALUES");
        self.with_rows(&head, rows.collect(), "ON CONFLICT DO NOTHING").await
    }

    /// For each series, oldest first, the points that judging anything from `from` to `until` can depend on.
    pub async fn histories(
        &mut self,
        series: &[&StoredSeries],
        lookback: Lookback,
        from: Timestamp,
        until: Timestamp,
    ) -> Result<HashMap<SeriesId, Vec<Point>>> {
        let since = from - lookback.span;
        let mut histories = HashMap::<SeriesId, Vec<Point>>::new();
        let ids: Vec<_> = series.iter().filter(|series| series.first_at.is_some()).map(|series| series.id).collect();
        for ids in ids.chunks(SERIES_PER_QUERY) {
            let conditions =
                Conditions::default().and_in("series_id", ids).and("at >= ? AND at <= ?", params![since, until]);
            let sql = format!(
                "SELECT series_id, {COLUMNS} FROM points {} AND {COUNTED} ORDER BY series_id, at, origin",
                conditions.sql()
            );
            for (id, point) in self.all(&sql, conditions.params).await? {
                histories.entry(id).or_default().push(point);
            }
        }
        for series in series.iter().filter(|series| series.first_at.is_some_and(|first| first < since)) {
            let history = histories.entry(series.id).or_default();
            let missing = lookback.at_least.saturating_sub(history.partition_point(|point| point.at < from));
            if missing > 0 {
                let sql = format!(
                    "SELECT {COLUMNS} FROM points WHERE series_id = $1 AND at < $2 AND {COUNTED}
                     ORDER BY at DESC, origin DESC LIMIT {missing}"
                );
                let older: Vec<Point> = self.all(&sql, params![series.id, since]).await?;
                history.splice(0..0, older.into_iter().rev());
            }
        }
        Ok(histories)
    }

    /// Up to `before` points at or before a time and `after` points after it, oldest first.
    pub async fn points_around(
        &mut self,
        series: SeriesId,
        at: Timestamp,
        before: usize,
        after: usize,
    ) -> Result<Vec<Point>> {
        let side = |comparison, order, limit| {
            format!(
                "SELECT * FROM (SELECT {COLUMNS} FROM points WHERE series_id = $1 AND at {comparison} $2
                 ORDER BY at {order} LIMIT {limit}) side"
            )
        };
        let sql = format!("{} UNION ALL {} ORDER BY 1", side("<=", "DESC", before), side(">", "ASC", after));
        self.all(&sql, params![series, at]).await
    }

    pub async fn mark_points(&mut self, anomaly: &Anomaly, mark: Option<Mark>) -> Result<()> {
        let sql = "UPDATE points SET mark = $4 WHERE series_id = $1 AND at >= $2 AND anomaly_id = $3";
        self.execute(sql, params![anomaly.series_id, anomaly.at, anomaly.id, mark]).await
    }
}
