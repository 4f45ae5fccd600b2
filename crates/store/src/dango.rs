//! What has been imported from Dango projects, which makes an import safe to repeat.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{DangoProjectId, Db, DestinationId, EnvironmentId, MonitorId, Result, WarehouseId};

/// By a fingerprint of each.
pub type DangoWebhooks = BTreeMap<String, DangoWebhook>;
stored_as_json!(DangoWebhooks);

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct DangoWebhook {
    pub destination: DestinationId,
    pub hears_of_monitors: bool,
}

record! {
    pub struct DangoProject {
        pub id: DangoProjectId,
        pub environment_id: EnvironmentId,
        pub root: String,
        pub name: String,
        pub warehouse_id: WarehouseId,
        pub webhooks: DangoWebhooks,
        /// The newest schema drift imported.
        pub drift_until: Option<Timestamp>,
    }
}

record! {
    /// An entry of `monitors.yml`, and the monitor made from it, which may since have been deleted.
    pub struct DangoMonitor {
        pub project_id: DangoProjectId,
        pub name: String,
        pub monitor_id: MonitorId,
        /// A fingerprint of the entry as it was last imported. None once it has left the file.
        pub imported: Option<String>,
        /// What the entry measures.
        pub measure_key: String,
        /// Dango's values up to this time were taken over, or measured something else.
        pub history_until: Option<Timestamp>,
    }
}

impl Db {
    pub async fn dango_projects(&mut self, environment: EnvironmentId) -> Result<Vec<DangoProject>> {
        self.select("dango_projects", "WHERE environment_id = $1 ORDER BY id", params![environment]).await
    }

    pub async fn add_dango_project(&mut self, project: &DangoProject) -> Result<DangoProjectId> {
        self.insert("dango_projects", project).await
    }

    pub async fn save_dango_project(&mut self, project: &DangoProject) -> Result<()> {
        self.update("dango_projects", project).await
    }

    /// Of all the environment's projects.
    pub async fn dango_monitors(&mut self, environment: EnvironmentId) -> Result<Vec<DangoMonitor>> {
        let rest = "JOIN dango_projects p ON p.id = t.project_id WHERE p.environment_id = $1";
        self.select("dango_monitors", rest, params![environment]).await
    }

    pub async fn save_dango_monitors(&mut self, monitors: &[DangoMonitor]) -> Result<()> {
        let upsert = "ON CONFLICT (project_id, name) DO UPDATE SET monitor_id = excluded.monitor_id,
            imported = excluded.imported, measure_key = excluded.measure_key, history_until = excluded.history_until";
        self.insert_all("dango_monitors", monitors, upsert).await
    }
}
