//! What the monitors found.

use jiff::Timestamp;
use tidemark_core::{Explanation, LabelFilter, report::SyncReport};
use tidemark_store::{
    AnomalyFilter, AnomalyId, Db, Event, EventKind, NamedAnomaly, Page, Paging, Right, RunStatus, Status, Within,
};

use crate::{
    Access, Error, Result, Service,
    evaluate::{
        anomaly_view::AnomalyView,
        settings::{AllSettings, Mute},
    },
    sources::{
        charts::{Chart, Frame},
        checks::recheck::why_not_checked_again,
        probe::probe_on,
        warehouse::QueryResult,
    },
};

const SAMPLE_ROWS: usize = 20;

/// Which anomalies to list. Names that nothing has match nothing.
#[derive(Debug, Clone, Default)]
pub struct AnomalyQuery {
    pub status: Option<Status>,
    pub monitor: Option<String>,
    /// Or a table, as `warehouse/table`.
    pub connection: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub labels: LabelFilter,
    /// Of each incident only the first that is admitted, which is its likely cause if that is.
    pub one_an_incident: bool,
}

#[derive(Debug, Clone)]
pub struct ChartedAnomaly {
    pub anomaly: AnomalyView,
    pub chart: Chart,
    pub mute: Option<Mute>,
}

#[derive(Debug, Clone)]
pub struct AnomalyDetail {
    pub charted: ChartedAnomaly,
    pub explanation: Explanation,
    /// What a custom monitor ran.
    pub sql: Option<String>,
    /// Of its first check.
    pub sync: Option<SyncReport>,
    pub latest_sync: Option<SyncReport>,
    pub timeline: Vec<TimelineEntry>,
    pub can_check_again: bool,
    /// How many anomalies its incident has.
    pub in_incident: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TimelineEntry {
    pub at: Timestamp,
    pub kind: EventKind,
    /// None when Tidemark did it.
    pub actor: Option<String>,
    pub text: String,
}

impl Service {
    #[crate::boxed]
    pub async fn open_anomalies(&self, access: &Access) -> Result<i64> {
        let environment = access.require(Right::View)?;
        let open = AnomalyFilter { status: Some(Status::Open), ..AnomalyFilter::default() };
        Ok(self.store.read().count_anomalies(environment, &open).await?)
    }

    #[crate::boxed]
    pub async fn anomalies(&self, access: &Access, query: &AnomalyQuery, paging: Paging) -> Result<Page<AnomalyView>> {
        let Page { items, next } = self.stored_anomalies(access, query, paging).await?;
        Ok(Page { items: items.into_iter().map(AnomalyView::from).collect(), next })
    }

    async fn stored_anomalies(
        &self,
        access: &Access,
        query: &AnomalyQuery,
        paging: Paging,
    ) -> Result<Page<NamedAnomaly>> {
        let environment = access.require(Right::View)?;
        let mut db = self.store.read();
        let filter = filter(&mut db, access, query).await?;
        Ok(db.anomalies(environment, &filter, paging).await?)
    }

    #[crate::boxed]
    pub async fn count_anomalies(&self, access: &Access, query: &AnomalyQuery) -> Result<i64> {
        let environment = access.require(Right::View)?;
        let mut db = self.store.read();
        let filter = filter(&mut db, access, query).await?;
        Ok(db.count_anomalies(environment, &filter).await?)
    }

    #[crate::boxed]
    pub async fn charted_anomalies(
        &self,
        access: &Access,
        query: &AnomalyQuery,
        paging: Paging,
    ) -> Result<Page<ChartedAnomaly>> {
        let Page { items, next } = self.stored_anomalies(access, query, paging).await?;
        let all_settings = AllSettings::load(&mut self.store.read(), access.stored_environment()).await?;
        let charted = items.into_iter().map(|found| self.charted(access, &all_settings, found, Frame::SMALL));
        Ok(Page { items: futures::future::try_join_all(charted).await?, next })
    }

    #[crate::boxed]
    pub async fn anomaly(&self, access: &Access, id: AnomalyId) -> Result<AnomalyView> {
        self.stored_anomaly(access, id).await.map(AnomalyView::from)
    }

    async fn stored_anomaly(&self, access: &Access, id: AnomalyId) -> Result<NamedAnomaly> {
        let found = self.store.read().anomaly(access.require(Right::View)?, id).await?;
        found.ok_or_else(|| Error::missing(format!("anomaly {id}")))
    }

    #[crate::boxed]
    pub async fn anomaly_detail(&self, access: &Access, id: AnomalyId) -> Result<AnomalyDetail> {
        let found = self.stored_anomaly(access, id).await?;
        let mut db = self.store.read();
        let all_settings = AllSettings::load(&mut db, access.stored_environment()).await?;
        let sync = match found.anomaly.sync_id {
            Some(sync) => db.sync(sync).await?.map(|sync| sync.report),
            None => None,
        };
        let latest_sync = match found.anomaly.latest.as_ref().and_then(|latest| latest.sync) {
            Some(latest) if Some(latest) != found.anomaly.sync_id => db.sync(latest).await?.map(|sync| sync.report),
            _ => None,
        };
        let (explanation, sql) = db.explanation(id).await?;
        Ok(AnomalyDetail {
            explanation,
            sql,
            sync,
            latest_sync,
            can_check_again: why_not_checked_again(&mut db, &found.anomaly).await?.is_none(),
            in_incident: db.anomaly_ids_in(found.incident.incident_id).await?.len(),
            timeline: timeline(&mut db, &found).await?,
            charted: self.charted(access, &all_settings, found, Frame::LARGE).await?,
        })
    }

    /// The points behind an anomaly's range, as they were when it opened.
    #[crate::boxed]
    pub async fn basis_csv(&self, access: &Access, id: AnomalyId) -> Result<Vec<u8>> {
        self.anomaly(access, id).await?;
        let basis = self.store.read().explanation(id).await?.0.basis;
        let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
        for row in std::iter::once(&basis.columns).chain(&basis.rows) {
            writer.write_record(row.iter().map(|cell| inert_in_spreadsheets(cell))).map_err(Error::internal)?;
        }
        writer.into_inner().map_err(Error::internal)
    }

    /// Some rows that show a column's fault, as the warehouse has them now.
    #[crate::boxed]
    pub async fn sample_rows(&self, access: &Access, id: AnomalyId) -> Result<QueryResult> {
        let (environment, mut db) = (access.require(Right::Sql)?, self.store.read());
        let found = db.anomaly(environment, id).await?.ok_or_else(|| Error::missing(format!("anomaly {id}")))?;
        let table = db.watched_table(environment, found.anomaly.root_id).await?;
        let (Some(table), (_, Some(sql))) = (table, db.explanation(id).await?) else {
            return Err(Error::Conflict("Only an anomaly of a table's column has sample rows.".to_owned()));
        };
        self.run_sql(access, table.warehouse_id, &sql, SAMPLE_ROWS).await
    }

    pub(super) async fn charted(
        &self,
        access: &Access,
        all_settings: &AllSettings,
        found: NamedAnomaly,
        points_before: usize,
    ) -> Result<ChartedAnomaly> {
        let mut db = self.store.read();
        let (anomaly, now) = (&found.anomaly, self.now());
        let monitor = match all_settings.built_in_monitors.iter().find(|monitor| monitor.id == anomaly.monitor_id) {
            Some(built_in) => built_in.clone(),
            None => db.monitor(anomaly.monitor_id).await?.ok_or_else(|| Error::missing("such monitor"))?,
        };
        let settings = all_settings.effective(&monitor, anomaly.root_id);
        let frame = Frame {
            environment: access.stored_environment(),
            series: anomaly.series_id,
            root: anomaly.root_id,
            unit: found.unit,
            sensitivity: settings.sensitivity,
            around: anomaly.at,
            points_before,
            now,
        };
        let chart = match &anomaly.difference {
            Some(difference) => Chart::Columns(difference.clone()),
            None => probe_on(&mut db, &monitor.kind, anomaly.root_id).await?.chart(&mut db, frame).await?,
        };
        Ok(ChartedAnomaly { anomaly: found.into(), chart, mute: settings.mute_at(now) })
    }
}

/// The stored events, and in its place the end of the run that the anomaly started.
async fn timeline(db: &mut Db, found: &NamedAnomaly) -> Result<Vec<TimelineEntry>> {
    let entry = |Event { at, kind, actor, text, .. }| TimelineEntry { at, kind, actor, text };
    let events = db.events(found.anomaly.id).await?.into_iter().map(entry).collect();
    with_end_of_run(db, found, events).await
}

pub(super) async fn with_end_of_run(
    db: &mut Db,
    found: &NamedAnomaly,
    mut events: Vec<TimelineEntry>,
) -> Result<Vec<TimelineEntry>> {
    if let Some(started) = &found.run
        && let Some(at) = db.run_anywhere(started.id).await?.and_then(|run| run.finished_at)
    {
        let outcome = match started.status {
            RunStatus::Queued | RunStatus::Running => return Ok(events),
            RunStatus::Succeeded => "succeeded",
            RunStatus::Failed => "failed",
            RunStatus::Cancelled => "was cancelled",
            RunStatus::Refused => "was refused",
            RunStatus::Unknown => "has an unknown outcome",
        };
        let cause = started.error.as_ref().and_then(|error| error.lines().next()).map(|line| format!(": {line}"));
        let text = format!("The run of {} {outcome}{}", started.pipeline, cause.unwrap_or_default());
        let ended = TimelineEntry { at, kind: EventKind::Run, actor: None, text };
        events.insert(events.iter().rposition(|event| event.at <= at).map_or(events.len(), |last| last + 1), ended);
    }
    Ok(events)
}

pub(super) async fn filter(db: &mut Db, access: &Access, query: &AnomalyQuery) -> Result<AnomalyFilter> {
    let environment = access.environment().id;
    let mut within = Within::default();
    if let Some(slug) = &query.monitor {
        within.monitor = Some(db.monitor_by_slug(environment, slug).await?.map(|found| found.id).unwrap_or_default());
    }
    if let Some(name) = &query.connection {
        within.root = Some(db.root_named(environment, name).await?.map(|found| found.id).unwrap_or_default());
    }
    let AnomalyQuery { status, since, until, labels, one_an_incident, .. } = query.clone();
    Ok(AnomalyFilter { status, within, since, until, labels, one_an_incident })
}

/// A spreadsheet runs a cell that starts like a formula, and column names come from outside.
fn inert_in_spreadsheets(cell: &str) -> String {
    let is_number = cell.trim_end_matches('%').replace(',', "").parse::<f64>().is_ok();
    if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number { format!("'{cell}") } else { cell.to_owned() }
}
