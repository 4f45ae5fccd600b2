//! `.dango/dango.db`, which holds metric history and schema drift.

use std::{collections::HashMap, fs, io, path::Path};

use futures::TryStreamExt;
use jiff::{SignedDuration, Timestamp};
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tempfile::TempDir;
use tidemark_core::{
    report::Column,
    schema::{Difference, Retyped},
};

use super::{Fault, Project, time};

pub(super) const FILES: [&str; 2] = [".dango/dango.db", ".dango/dango.db-wal"];
const COPY_ATTEMPTS: usize = 5;

/// A copy, since even reading SQLite in place makes files beside it.
pub struct Database {
    connection: SqliteConnection,
    _folder: TempDir,
}

/// What one sync changed in one table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Drift {
    pub source: String,
    pub table: String,
    pub at: Timestamp,
    pub difference: Difference,
}

fn fault(cause: impl std::fmt::Display) -> Fault {
    Fault::new(FILES[0], None, cause)
}

impl Project {
    /// None until Dango has made one.
    pub async fn database(&self) -> Result<Option<Database>, Fault> {
        if !self.root.join(FILES[0]).exists() {
            return Ok(None);
        }
        let project = self.clone();
        let folder = tokio::task::spawn_blocking(move || project.copy_database()).await.map_err(fault)?;
        let folder = folder.map_err(fault)?;
        let options = SqliteConnectOptions::new().filename(folder.path().join("dango.db"));
        Ok(Some(Database {
            connection: SqliteConnection::connect_with(&options).await.map_err(fault)?,
            _folder: folder,
        }))
    }

    fn copy_database(&self) -> io::Result<TempDir> {
        for _ in 0..COPY_ATTEMPTS {
            let (before, folder) = (self.stamp_of(FILES), TempDir::new()?);
            for file in FILES.map(Path::new) {
                let Ok(name) = file.strip_prefix(".dango") else { continue };
                match fs::File::open(self.root.join(file)) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    opened => drop(io::copy(&mut opened?, &mut fs::File::create(folder.path().join(name))?)?),
                }
            }
            if self.stamp_of(FILES) == before {
                return Ok(folder);
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        Err(io::Error::other("Dango kept writing to it"))
    }
}

impl Database {
    /// Each metric's values, oldest first: all after `since`, and a few before. Those that are no number are None.
    pub async fn metric_history(
        &mut self,
        since: Option<Timestamp>,
    ) -> Result<HashMap<String, Vec<(Timestamp, Option<f64>)>>, Fault> {
        let mut history = HashMap::<String, Vec<_>>::new();
        if !self.has_table("metric_history").await? {
            return Ok(history);
        }
        // Times are text, so only their dates can be compared here.
        let day = since.map(|since| (since - SignedDuration::from_hours(24)).strftime("%F").to_string());
        let sql = "SELECT metric_name, recorded_at, CASE WHEN typeof(metric_value) = 'real' THEN metric_value END
                   FROM metric_history WHERE recorded_at >= $1 ORDER BY id";
        let query = sqlx::query_as::<_, (String, String, Option<f64>)>(sql).bind(day.unwrap_or_default());
        let mut rows = query.fetch(&mut self.connection);
        while let Some((name, at, value)) = rows.try_next().await.map_err(fault)? {
            let at =
                time(&at).map_err(|_| fault(format!("{name} has a value recorded at {at:?}, which is no time")))?;
            history.entry(name).or_default().push((at, value.filter(|value| value.is_finite())));
        }
        history.values_mut().for_each(|values| values.sort_by_key(|(at, _)| *at));
        Ok(history)
    }

    /// Oldest first. Dango records a breaking change again at each sync until it is accepted; here it comes once.
    pub async fn drift(&mut self) -> Result<Vec<Drift>, Fault> {
        if !self.has_table("drift_events").await? {
            return Ok(Vec::new());
        }
        let sql = "SELECT source, table_name, COALESCE(column_name, ''), event_type, COALESCE(detail, ''), detected_at
                   FROM drift_events ORDER BY id";
        let events: Vec<(String, String, String, String, String, String)> =
            sqlx::query_as(sql).fetch_all(&mut self.connection).await.map_err(fault)?;
        let (mut drifts, mut latest) = (Vec::<Drift>::new(), HashMap::new());
        for (source, table, name, kind, detail, at) in events {
            let event = (kind.clone(), detail.clone());
            if latest.insert((source.clone(), table.clone(), name.clone()), event.clone()) == Some(event) {
                continue;
            }
            let at = time(&at).map_err(|_| fault(format!("{table} drifted at {at:?}, which is no time")))?;
            let same = drifts.pop_if(|last| (&last.source, &last.table, last.at) == (&source, &table, at));
            let mut drift = same.unwrap_or(Drift { source, table, at, difference: Difference::default() });
            let data_type = detail.split_once('=').map_or(&*detail, |(_, data_type)| data_type).to_owned();
            match kind.as_str() {
                "column_added" => drift.difference.added.push(Column { name, data_type }),
                "column_removed" => drift.difference.removed.push(Column { name, data_type }),
                "type_changed" => {
                    let (from, to) = detail.split_once(" -> ").unwrap_or(("unknown", &detail));
                    drift.difference.retyped.push(Retyped { name, from: from.to_owned(), to: to.to_owned() });
                }
                _ => {}
            }
            drifts.extend((drift.difference != Difference::default()).then_some(drift));
        }
        drifts.sort_by_key(|drift| drift.at);
        Ok(drifts)
    }

    async fn has_table(&mut self, name: &str) -> Result<bool, Fault> {
        let query = sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM sqlite_master WHERE name = $1)");
        query.bind(name).fetch_one(&mut self.connection).await.map_err(fault)
    }
}
