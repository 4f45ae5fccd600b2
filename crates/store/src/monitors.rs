use jiff::Timestamp;
use tidemark_core::{Sensitivity, named_enum, words::Unit};

use crate::{ConnectionId, Db, DestinationIds, EnvironmentId, MonitorId, PipelineId, Result};

named_enum! {
    /// A built-in monitor's slug is its kind's name, unless a custom monitor had that first.
    pub enum MonitorKind {
        Volume = "volume",
        Freshness = "freshness",
        Failures = "failures",
        RejectedRecords = "rejected-records",
        Duration = "duration",
        SchemaChanges = "schema-changes",
        Custom = "custom",
    }
}
stored_by_name!(MonitorKind);

impl MonitorKind {
    pub fn unit(self) -> Unit {
        match self {
            Self::Freshness | Self::Duration => Unit::Seconds,
            Self::Volume | Self::Failures | Self::RejectedRecords | Self::SchemaChanges => Unit::Count,
            Self::Custom => Unit::Number,
        }
    }
}

record! {
    pub struct Monitor {
        pub id: MonitorId,
        pub environment_id: EnvironmentId,
        pub slug: String,
        pub kind: MonitorKind,
        pub name: String,
        pub enabled: bool,
        /// None follows the environment.
        pub sensitivity: Option<Sensitivity>,
        pub muted_until: Option<Timestamp>,
        /// None follows the environment.
        pub destinations: Option<DestinationIds>,
        pub pipeline_id: Option<PipelineId>,
        pub cooldown_minutes: Option<i64>,
        /// Starts the pipeline also for each further connection that goes wrong.
        pub each_connection: bool,
    }
}

record! {
    /// A built-in monitor's settings for one connection. None inherits.
    #[derive(Default)]
    pub struct Override {
        pub monitor_id: MonitorId,
        pub connection_id: ConnectionId,
        pub enabled: Option<bool>,
        pub destinations: Option<DestinationIds>,
        pub sensitivity: Option<Sensitivity>,
        pub muted_until: Option<Timestamp>,
    }
}

impl Monitor {
    pub fn new(environment_id: EnvironmentId, kind: MonitorKind, slug: &str, name: &str) -> Self {
        Self {
            id: MonitorId::default(),
            environment_id,
            slug: slug.to_owned(),
            kind,
            name: name.to_owned(),
            enabled: true,
            sensitivity: None,
            muted_until: None,
            destinations: None,
            pipeline_id: None,
            cooldown_minutes: None,
            each_connection: false,
        }
    }
}

impl Db {
    /// The built-in ones come first.
    pub async fn monitors(&mut self, environment: EnvironmentId) -> Result<Vec<Monitor>> {
        self.select("monitors", "WHERE environment_id = $1 ORDER BY kind = 'custom', id", params![environment]).await
    }

    pub async fn built_in_monitors(&mut self, environment: EnvironmentId) -> Result<Vec<Monitor>> {
        self.select("monitors", "WHERE environment_id = $1 AND kind <> 'custom' ORDER BY id", params![environment])
            .await
    }

    pub async fn monitor(&mut self, id: MonitorId) -> Result<Option<Monitor>> {
        self.find("monitors", "WHERE id = $1", params![id]).await
    }

    pub async fn monitor_by_slug(&mut self, environment: EnvironmentId, slug: &str) -> Result<Option<Monitor>> {
        self.find("monitors", "WHERE environment_id = $1 AND slug = $2", params![environment, slug]).await
    }

    pub async fn add_monitor(&mut self, monitor: &Monitor) -> Result<MonitorId> {
        self.insert("monitors", monitor).await
    }

    pub async fn save_monitor(&mut self, monitor: &Monitor) -> Result<()> {
        self.update("monitors", monitor).await
    }

    pub async fn overrides(&mut self, environment: EnvironmentId) -> Result<Vec<Override>> {
        let rest = "JOIN monitors m ON m.id = t.monitor_id WHERE m.environment_id = $1 AND m.kind <> 'custom'";
        self.select("overrides", rest, params![environment]).await
    }

    /// The connection's override, which inherits everything if none is stored.
    pub async fn override_for(&mut self, monitor_id: MonitorId, connection_id: ConnectionId) -> Result<Override> {
        let rest = "WHERE monitor_id = $1 AND connection_id = $2";
        let stored = self.find("overrides", rest, params![monitor_id, connection_id]).await?;
        Ok(stored.unwrap_or(Override { monitor_id, connection_id, ..Override::default() }))
    }

    pub async fn save_override(&mut self, settings: Override) -> Result<()> {
        let Override { monitor_id, connection_id, .. } = settings;
        self.stale.connections.insert(connection_id);
        let sql = "DELETE FROM overrides WHERE monitor_id = $1 AND connection_id = $2";
        self.execute(sql, params![monitor_id, connection_id]).await?;
        if settings != (Override { monitor_id, connection_id, ..Override::default() }) {
            self.insert_all("overrides", &[settings], "").await?;
        }
        Ok(())
    }
}
