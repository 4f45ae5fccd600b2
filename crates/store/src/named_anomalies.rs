//! An anomaly with the names of what it is about.

use jiff::Timestamp;
use tidemark_core::{tables::unquoted, words::Unit};

use crate::{
    Anomaly, AssetId, AssetKind, Db, Definition, InIncident, Result, RunId, RunStatus, Subject, group_label,
    record::{FromRow, Record, Row, Value},
};

#[derive(Debug, Clone, PartialEq)]
pub struct NamedAnomaly {
    pub anomaly: Anomaly,
    pub incident: InIncident,
    pub monitor_slug: String,
    pub monitor_name: String,
    pub monitor_kind: String,
    pub asset_id: AssetId,
    /// The name of its connection or watched table, by which overrides and mutes go.
    pub root: Option<String>,
    pub connection: Option<String>,
    pub stream: Option<String>,
    /// The watched table, or the one that a custom monitor measures or a test is on.
    pub table: Option<String>,
    pub column: Option<String>,
    /// For a custom monitor that is split.
    pub group: Option<String>,
    /// Its series'.
    pub group_key: String,
    /// dbt's id of the test or the source.
    pub test: Option<String>,
    /// What a custom monitor measures.
    pub subject: Option<Subject>,
    pub unit: Unit,
    pub announce_from: Option<Timestamp>,
    pub run: Option<StartedRun>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StartedRun {
    pub id: RunId,
    pub pipeline: String,
    pub status: RunStatus,
    pub error: Option<String>,
}

impl FromRow for NamedAnomaly {
    fn from_row(row: &Row, next: &mut usize) -> Result<Self> {
        let (anomaly, incident): (Anomaly, _) = FromRow::from_row(row, next)?;
        let (monitor_slug, monitor_name, monitor_kind) = FromRow::from_row(row, next)?;
        let (asset_id, unit, announce_from, group_key): (_, _, _, String) = FromRow::from_row(row, next)?;
        let (root, child, kind): (Option<String>, Option<String>, Option<AssetKind>) = FromRow::from_row(row, next)?;
        let (watched, definition): (Option<String>, Option<Definition>) = FromRow::from_row(row, next)?;
        let (tested_table, tested_column): (Option<String>, Option<String>) = FromRow::from_row(row, next)?;
        let (pipeline, status, error): (Option<String>, Option<RunStatus>, _) = FromRow::from_row(row, next)?;
        let run = anomaly.run_id.zip(pipeline).zip(status);
        let child = |wanted| child.clone().filter(|_| kind == Some(wanted));
        let subject = definition.map(|definition| definition.subject);
        Ok(Self {
            connection: root.clone().filter(|_| watched.is_none()),
            stream: child(AssetKind::Stream),
            table: watched.or(tested_table).or_else(|| Some(subject.as_ref()?.table()?.to_owned())),
            column: child(AssetKind::Column).map(|name| unquoted(&name)).or(tested_column),
            group: (subject.is_some() && !group_key.is_empty()).then(|| group_label(&group_key).to_owned()),
            test: child(AssetKind::Test),
            run: run.map(|((id, pipeline), status)| StartedRun { id, pipeline, status, error }),
            anomaly,
            incident,
            monitor_slug,
            monitor_name,
            monitor_kind,
            asset_id,
            root,
            group_key,
            subject,
            unit,
            announce_from,
        })
    }
}

impl Db {
    pub(crate) async fn named_anomalies(&mut self, rest: &str, params: Vec<Value>) -> Result<Vec<NamedAnomaly>> {
        self.named_anomalies_from("anomalies", rest, params).await
    }

    /// `source` is the table or a selection from it.
    pub(crate) async fn named_anomalies_from(
        &mut self,
        source: &str,
        rest: &str,
        params: Vec<Value>,
    ) -> Result<Vec<NamedAnomaly>> {
        // Left joins keep the planner starting from the anomalies' own indexes.
        let sql = format!(
            "SELECT {}, {}, m.slug, m.name, m.kind, s.asset_id, s.unit, s.announce_from, s.group_key,
                 c.name, st.name, st.kind, w.name, cm.definition, d.table_name, d.column_name, p.name, r.status, r.error
             FROM {source} t LEFT JOIN monitors m ON m.id = t.monitor_id LEFT JOIN series s ON s.id = t.series_id
             LEFT JOIN assets c ON c.id = t.root_id AND c.kind <> 'query'
             LEFT JOIN assets st ON st.id = s.asset_id AND st.parent_id IS NOT NULL
             LEFT JOIN watched_tables w ON w.id = t.root_id LEFT JOIN custom_monitors cm ON cm.id = t.monitor_id
             LEFT JOIN dbt_nodes d ON st.kind = 'test' AND d.connection_id = t.root_id AND d.node = st.name
             LEFT JOIN runs r ON r.id = t.run_id LEFT JOIN pipelines p ON p.id = r.pipeline_id {rest}",
            Anomaly::columns("t"),
            InIncident::columns("t")
        );
        self.all(&sql, params).await
    }
}
