//! Judged points. A check may need 8,000 of them, and fetching a row costs far more than judging by it. So each is
//! stored packed, and the database joins a series' history into one value.

use std::{collections::HashMap, ops::Range};

use jiff::Timestamp;
use tidemark_core::{Lookback, Mark, Point, Series, Verdict};

use crate::{
    Anomaly, AnomalyId, Db, EnvironmentId, Error, Result, SeriesId, StoredSeries, SyncId,
    db::Conditions,
    record::{FromRow, Row},
};

const COLUMNS: &str = "packed, mark";
const COUNTED: &str = "(mark IS NULL OR mark <> 'not_anomaly') AND NOT off_schedule";

/// Little-endian: the time in milliseconds; value, low, high, baseline and median, with NaN for none; and the verdict.
const PACKED_SIZE: usize = 6 * 8 + 1;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NewPoint {
    pub series: SeriesId,
    pub sync: Option<SyncId>,
    pub anomaly: Option<AnomalyId>,
    pub point: Point,
}

fn pack(point: &Point) -> Vec<u8> {
    let figures = [Some(point.value), point.low, point.high, point.baseline, point.median];
    let figures = figures.into_iter().flat_map(|figure| figure.unwrap_or(f64::NAN).to_le_bytes());
    let verdict = match point.verdict {
        Verdict::Ok => b'o',
        Verdict::Alerting => b'a',
        Verdict::Learning => b'l',
        Verdict::NoData => b'n',
    };
    point.at.as_millisecond().to_le_bytes().into_iter().chain(figures).chain([verdict]).collect()
}

fn unpack(packed: &[u8], mark: Option<Mark>) -> Result<Point> {
    let (&[at, value, low, high, baseline, median], &[verdict]) = packed.as_chunks() else {
        return Err(Error::unreadable("a point has the wrong size"));
    };
    let verdict = match verdict {
        b'o' => Verdict::Ok,
        b'a' => Verdict::Alerting,
        b'l' => Verdict::Learning,
        b'n' => Verdict::NoData,
        _ => return Err(Error::unreadable("a point has an unknown verdict")),
    };
    let at = Timestamp::from_millisecond(i64::from_le_bytes(at)).map_err(Error::unreadable)?;
    let [low, high, baseline, median] =
        [low, high, baseline, median].map(|bytes| Some(f64::from_le_bytes(bytes)).filter(|figure| !figure.is_nan()));
    Ok(Point { at, value: f64::from_le_bytes(value), verdict, low, high, baseline, median, mark })
}

impl FromRow for Point {
    fn from_row(row: &Row, next: &mut usize) -> Result<Self> {
        let (packed, mark): (Vec<u8>, _) = FromRow::from_row(row, next)?;
        unpack(&packed, mark)
    }
}

/// After each packed point of a history. Those that are no anomaly are left out.
const MARK_LETTERS: [(Mark, u8); 2] = [(Mark::Confirmed, b'c'), (Mark::NewNormal, b'n')];

fn unpack_all(joined: &[u8]) -> Result<Vec<Point>> {
    let mut points = Vec::with_capacity(joined.len() / PACKED_SIZE + 1);
    for marked in joined.chunks(PACKED_SIZE + 1) {
        let mark = MARK_LETTERS.into_iter().find(|(_, letter)| marked.last() == Some(letter)).map(|(mark, _)| mark);
        points.push(unpack(&marked[..marked.len() - 1], mark)?);
    }
    Ok(points)
}

/// The points of a series that judging anything from `from` to `until` can depend on.
#[derive(Debug, Clone, Copy)]
pub struct Stretch<'a> {
    pub series: &'a StoredSeries,
    pub lookback: Lookback,
    pub from: Timestamp,
    pub until: Timestamp,
}

impl Stretch<'_> {
    fn since(&self) -> Timestamp {
        self.from - self.lookback.span
    }
}

impl Db {
    pub async fn add_points(&mut self, points: &[NewPoint]) -> Result<()> {
        self.write_points(points, "ON CONFLICT DO NOTHING").await
    }

    pub async fn replace_points(&mut self, points: &[NewPoint]) -> Result<()> {
        for same_series in points.chunk_by(|one, next| one.series == next.series) {
            self.unsettle_series(same_series[0].series).await?;
        }
        let upsert = "ON CONFLICT (series_id, at, origin) DO UPDATE
            SET anomaly_id = excluded.anomaly_id, packed = excluded.packed, mark = excluded.mark";
        self.write_points(points, upsert).await
    }

    async fn write_points(&mut self, points: &[NewPoint], on_conflict: &str) -> Result<()> {
        let values = |NewPoint { series, sync, anomaly, point }: &NewPoint| {
            params![series, point.at, sync.unwrap_or_default(), anomaly, pack(point), point.mark]
        };
        let head = format!("INSERT INTO points (series_id, at, origin, anomaly_id, {COLUMNS})");
        self.with_rows(&head, points, values, on_conflict).await
    }

    /// The same stretch of each series.
    pub async fn histories(
        &mut self,
        series: &[&StoredSeries],
        lookback: Lookback,
        from: Timestamp,
        until: Timestamp,
    ) -> Result<HashMap<SeriesId, Vec<Point>>> {
        self.stretches(Vec::from_iter(series.iter().map(|series| Stretch { series, lookback, from, until }))).await
    }

    /// Each oldest first.
    pub async fn stretches(&mut self, mut wanted: Vec<Stretch<'_>>) -> Result<HashMap<SeriesId, Vec<Point>>> {
        wanted.retain(|each| each.series.first_at.is_some());
        // SQLite's table is its primary key, so it reads in this order, yet would sort again if asked to.
        let (order, bytes) = if self.is_postgres() { ("ORDER BY at, origin", "::bytea") } else { ("", "") };
        let letters = MARK_LETTERS.map(|(mark, letter)| format!("WHEN '{mark}' THEN '{}'", char::from(letter)));
        let rest = format!(
            ") SELECT id, (SELECT string_agg(marked, '') FROM (
                 SELECT packed || CASE mark {} ELSE '-'{bytes} END AS marked FROM points
                 WHERE series_id = wanted.id AND at >= wanted.since AND at <= wanted.until AND {COUNTED} {order}
             ) in_order) FROM wanted",
            letters.join(" ")
        );
        let bounds = |each: &Stretch| params![each.series.id, each.since(), each.until];
        let found: Vec<(SeriesId, Option<Vec<u8>>)> =
            self.with_rows_giving("WITH wanted (id, since, until) AS (", &wanted, bounds, &rest).await?;
        let mut histories = HashMap::with_capacity(found.len());
        for (id, joined) in found {
            histories.insert(id, unpack_all(&joined.unwrap_or_default())?);
        }
        for each in wanted.iter().filter(|each| each.series.first_at < Some(each.since())) {
            let (Stretch { series, lookback, from, .. }, since) = (*each, each.since());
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

    /// As [`Self::histories`], for one series and with its state.
    pub async fn history(
        &mut self,
        stored: &StoredSeries,
        lookback: Lookback,
        from: Timestamp,
        until: Timestamp,
    ) -> Result<Series> {
        let points = self.histories(&[stored], lookback, from, until).await?.remove(&stored.id);
        Ok(Series::new(points.unwrap_or_default(), stored.state.clone()))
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
                "SELECT * FROM (SELECT {COLUMNS}, at, origin FROM points WHERE series_id = $1 AND at {comparison} $2
                 ORDER BY at {order} LIMIT {limit}) side"
            )
        };
        let (before, after) = (side("<=", "DESC", before), side(">", "ASC", after));
        let sql = format!("SELECT {COLUMNS} FROM ({before} UNION ALL {after}) sides ORDER BY at, origin");
        self.all(&sql, params![series, at]).await
    }

    /// Of each of the environment's custom monitors that has one.
    pub async fn newest_custom_points(&mut self, environment: EnvironmentId) -> Result<HashMap<SeriesId, Point>> {
        let sql = format!(
            "SELECT c.series_id, {COLUMNS} FROM monitors m JOIN custom_monitors c ON c.id = m.id
             JOIN points p ON p.series_id = c.series_id AND p.at = (SELECT MAX(at) FROM points WHERE series_id = c.series_id)
             WHERE m.environment_id = $1 ORDER BY p.origin"
        );
        Ok(self.all(&sql, params![environment]).await?.into_iter().collect())
    }

    pub async fn delete_points(&mut self, series: SeriesId) -> Result<()> {
        self.execute("DELETE FROM points WHERE series_id = $1", params![series]).await
    }

    pub async fn delete_points_within(&mut self, series: SeriesId, times: &Range<Timestamp>) -> Result<()> {
        let sql = "DELETE FROM points WHERE series_id = $1 AND at >= $2 AND at < $3";
        self.execute(sql, params![series, times.start, times.end]).await
    }

    /// Deletes what these series have within `times`, and gives those of the points that a review had marked.
    pub async fn take_points_within(&mut self, series: &[SeriesId], times: &Range<Timestamp>) -> Result<Vec<NewPoint>> {
        let conditions = Conditions::default()
            .and_in("series_id", series)
            .and("at >= ? AND at < ?", params![times.start, times.end]);
        let sql = format!("DELETE FROM points {} RETURNING series_id, anomaly_id, {COLUMNS}", conditions.sql());
        let taken: Vec<(SeriesId, Option<AnomalyId>, Point)> = self.all(&sql, conditions.params).await?;
        let reviewed =
            taken.into_iter().filter(|(.., point)| matches!(point.mark, Some(Mark::NotAnomaly | Mark::NewNormal)));
        Ok(reviewed.map(|(series, anomaly, point)| NewPoint { series, sync: None, anomaly, point }).collect())
    }

    /// Keeps a point out of every baseline.
    pub async fn set_off_schedule(&mut self, series: SeriesId, at: Timestamp) -> Result<()> {
        self.execute("UPDATE points SET off_schedule = TRUE WHERE series_id = $1 AND at = $2", params![series, at])
            .await
    }

    /// Gives the alerting points within `times` a healthy value, and takes them out of their anomaly.
    pub async fn repair_points(&mut self, series: SeriesId, times: &Range<Timestamp>, value: f64) -> Result<()> {
        let sql = format!("SELECT {COLUMNS} FROM points WHERE series_id = $1 AND at >= $2 AND at < $3");
        let points: Vec<Point> = self.all(&sql, params![series, times.start, times.end]).await?;
        for point in points.into_iter().filter(|point| point.verdict == Verdict::Alerting) {
            let sql = "UPDATE points SET packed = $3, mark = NULL, anomaly_id = NULL WHERE series_id = $1 AND at = $2";
            let packed = pack(&Point { value, verdict: Verdict::Ok, ..point });
            self.execute(sql, params![series, point.at, packed]).await?;
        }
        Ok(())
    }

    /// The points from `since` on that a review has dismissed or accepted, oldest first, each with its anomaly.
    pub async fn reviewed_points(
        &mut self,
        series: SeriesId,
        since: Timestamp,
    ) -> Result<Vec<(Option<AnomalyId>, Point)>> {
        let sql = format!(
            "SELECT anomaly_id, {COLUMNS} FROM points
             WHERE series_id = $1 AND at >= $2 AND mark IN ('not_anomaly', 'new_normal') ORDER BY at"
        );
        self.all(&sql, params![series, since]).await
    }

    /// The scheduled points of an anomaly's series from its first on, oldest first.
    pub async fn points_from_first_of(&mut self, anomaly: &Anomaly) -> Result<Vec<NewPoint>> {
        let sql = format!(
            "SELECT NULLIF(origin, 0), anomaly_id, {COLUMNS} FROM points WHERE series_id = $1 AND NOT off_schedule
             AND at >= (SELECT MIN(at) FROM points WHERE series_id = $1 AND anomaly_id = $2 AND NOT off_schedule)
             ORDER BY at, origin"
        );
        let found: Vec<(_, _, _)> = self.all(&sql, params![anomaly.series_id, anomaly.id]).await?;
        let series = anomaly.series_id;
        Ok(found.into_iter().map(|(sync, anomaly, point)| NewPoint { series, sync, anomaly, point }).collect())
    }

    pub async fn mark_points(&mut self, anomaly: &Anomaly, mark: Option<Mark>) -> Result<()> {
        self.unsettle(anomaly.root_id).await?;
        let sql = "UPDATE points SET mark = $3 WHERE series_id = $1 AND anomaly_id = $2";
        self.execute(sql, params![anomaly.series_id, anomaly.id, mark]).await
    }
}
