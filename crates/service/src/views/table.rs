//! All that there is to show about one watched table.

use jiff::tz::TimeZone;
use tidemark_core::{
    Unit,
    tables::{History, Meaning, Period, column_health::Aspect},
    words,
};
use tidemark_store::{AssetId, Outcome, Right, WatchId, WatchedTable};

use super::{
    monitor_view::MonitorView,
    monitors::{MonitorStatus, Standing},
    tables::{TableStates, TableView},
};
use crate::{
    Access, Error, Result, Service,
    evaluate::landings::StreamName,
    evaluate::{asset_of, calendar::is_same_table},
    sources::{
        built_ins::{freshness::FRESHNESS, volume::VOLUME},
        charts::{Chart, Frame},
        probe::probe_on,
        tables::volume::size_chart,
        warehouse::address_of,
    },
};

const MOST_STREAMS_OFFERED: usize = 200;
const DAYS_OF_A_COLUMN: usize = 28;

#[derive(Debug, Clone)]
pub struct TableDetail {
    pub table: TableView,
    pub watch: Option<WatchId>,
    /// Each with no standing until it has judged the table.
    pub monitors: Vec<(MonitorView, Option<Standing>)>,
    pub custom_monitors: Vec<MonitorStatus>,
    /// What `volume` counts rows in, once it has learned.
    pub period: Option<Period>,
    pub volume: Chart,
    pub freshness: Chart,
    pub size: Chart,
    pub columns: Vec<ColumnView>,
    /// Sentences on what is not checked, and why.
    pub not_covered: Vec<String>,
    /// None has it guessed, and an empty name means none.
    pub chosen_time: Option<String>,
    pub stream: Option<StreamName>,
    /// None matches by name, and the default id means none.
    pub chosen_stream: Option<AssetId>,
    pub stream_choices: Vec<StreamName>,
}

#[derive(Debug, Clone)]
pub struct ColumnView {
    pub name: String,
    pub data_type: String,
    pub can_be_time: bool,
    /// It is searched for duplicates.
    pub is_key: bool,
    /// Among the new rows.
    pub percent_empty: Option<f64>,
    /// Nothing for one that is never empty, or that was not asked for.
    pub empty: Chart,
}

impl Service {
    /// Only the columns at the places `charted` get their chart, as a table may have a thousand.
    #[crate::boxed]
    pub async fn table(&self, access: &Access, id: AssetId, charted: std::ops::Range<usize>) -> Result<TableDetail> {
        let (mut db, environment, now, zone) =
            (self.store.read(), access.stored_environment(), self.now(), access.zone());
        let stored = db.watched_table(access.require(Right::View)?, id).await?;
        let stored = stored.ok_or_else(|| Error::missing(format!("table {id}")))?;
        let (states, history) = (
            TableStates::load(&mut db, environment, &[id], now).await?,
            db.table_history(id).await?.unwrap_or_default(),
        );

        let (standings, mut monitors) = (db.standings_on(&[id]).await?, Vec::new());
        let (mut volume, mut freshness, mut is_volume_judged) = (Chart::Nothing, Chart::Nothing, true);
        for monitor in states.monitors() {
            let settings = states.all_settings.effective(monitor, id);
            let standing = standings.iter().find(|standing| standing.monitor_id == monitor.id).cloned();
            monitors.push((monitor.clone().into(), standing.map(|stored| Standing::of(Some(stored), settings, now))));
            let chart = if monitor.kind == VOLUME.kind { &mut volume } else { &mut freshness };
            if [VOLUME.kind, FRESHNESS.kind].contains(&monitor.kind.as_str())
                && let Some(series) = db.series_on(monitor.id, id).await?
            {
                is_volume_judged &= series.outcome != Outcome::NotReported;
                let frame = Frame {
                    points_before: Frame::LARGE,
                    ..Frame::latest(environment, &series, settings.sensitivity, now)
                };
                *chart = probe_on(&mut db, &monitor.kind, id).await?.chart(&mut db, frame).await?;
            }
        }

        let mut custom_monitors = Vec::new();
        for monitor in db.monitors_on_warehouse(stored.warehouse_id).await? {
            let custom = db.custom_monitor(monitor.id).await?;
            let measured = custom.as_ref().and_then(|custom| custom.definition.subject.table());
            let has_same_depth = |name: &str| name.contains('.') || !stored.name.contains('.');
            if measured.is_some_and(|name| {
                has_same_depth(name) && is_same_table(name, &format!("{}.{}", stored.schema_name, stored.bare_name))
            }) {
                custom_monitors.push(self.monitor(access, &monitor.slug).await?);
            }
        }

        let warehouse =
            db.warehouse(environment.id, stored.warehouse_id).await?.ok_or_else(|| Error::missing("such warehouse"))?;
        let (dialect, asset) = (address_of(&warehouse)?.engine.dialect(), asset_of(&mut db, environment.id, id).await?);
        let columns = asset.watch.columns().unwrap_or_default().iter().enumerate().map(|(place, column)| {
            let (name, data_type) = (column.name.clone(), column.data_type.clone());
            let typed = tidemark_core::tables::Column { name, kind: dialect.column_kind(&data_type), data_type };
            column_view(typed, &history, charted.contains(&place), &zone)
        });
        let landings = self.map(&mut db, environment).await?.landings.clone();
        Ok(TableDetail {
            watch: states.watch_of(&stored).map(|watch| watch.id),
            monitors,
            custom_monitors,
            period: history.period,
            volume,
            freshness,
            size: size_chart(&history, now, environment),
            columns: columns.collect(),
            not_covered: not_covered(&stored, &history, is_volume_judged),
            chosen_time: stored.chosen_time.clone(),
            stream: landings.stream_of(id).cloned(),
            chosen_stream: stored.chosen_stream,
            stream_choices: landings.choices(&stored, MOST_STREAMS_OFFERED),
            table: states.view(stored),
        })
    }
}

fn column_view(
    column: tidemark_core::tables::Column,
    history: &History,
    is_charted: bool,
    zone: &TimeZone,
) -> ColumnView {
    let written = history.written_name(&column.name).filter(|_| is_charted).unwrap_or_default();
    let mut checks = history.column_checks(written, Aspect::Empty, None, zone);
    checks.drain(..checks.len().saturating_sub(DAYS_OF_A_COLUMN));
    let is_ever_empty = checks.iter().any(|check| check.value > Some(0.0));
    ColumnView {
        can_be_time: column.as_time().is_some(),
        is_key: history.keys().any(|key| key == written) && !history.is_heavy,
        percent_empty: history.column_level(written, Aspect::Empty, zone),
        empty: if is_ever_empty { Chart::Values(checks, Unit::Percent, Default::default()) } else { Chart::Nothing },
        name: column.name,
        data_type: column.data_type,
    }
}

fn not_covered(table: &WatchedTable, history: &History, is_volume_judged: bool) -> Vec<String> {
    if history.rows().is_none() {
        return Vec::new();
    }
    let is_event_time = history.time.as_ref().is_some_and(|time| time.meaning >= Meaning::Event);
    let late = history.usual_lateness().map(|age| words::duration(age.as_secs_f64()));
    let all = [
        history.time.is_none().then(|| "It has no time column, so its past is not known. It is learned from each check. A time that is kept as text does not count: cast it in a view.".to_owned()),
        (!is_volume_judged).then(|| "It gains rows too seldom for a usual range. Volume alerts only if it loses a fifth.".to_owned()),
        is_event_time.then(|| "Its time column says when things happened, and they may be loaded only once a night. So for its first week it counts as a daily load, and is late after about 36 hours.".to_owned()),
        (history.future_rows > 0).then(|| format!("{} with a time in the future count only towards its size.", words::count(history.future_rows as f64, "row"))),
        late.map(|late| format!("Rows come up to {late} late, so a period that is a little short gets that long to fill up.")),
        history.rows_move.then(|| "Rows get a new time when they are loaded again, so each load counts as it was when it came.".to_owned()),
        match history.is_heavy {
            true => Some("It is too large to search for duplicates within the warehouse's time limit.".to_owned()),
            false => history.keys().next().is_none().then(|| "No column that is named like a key is unique, so none is searched for duplicates.".to_owned()),
        },
        (table.marker.is_none() && table.error.is_none()).then(|| "The warehouse cannot tell whether it has changed, so every check scans it.".to_owned()),
    ];
    all.into_iter().flatten().collect()
}
